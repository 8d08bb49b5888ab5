/** Finding what belongs to a name that an operator typed, without reading the whole fleet. */
import { CONDITIONS } from "../../api/conditions.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import { JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { MACHINE_NAMESPACE, NAMESPACE } from "../../api/names.ts";
import { addressesOfType, type KubeObject, type Machine, type Node } from "../../api/objects.ts";
import { MACHINES, NODES } from "../../api/resources.ts";
import { acceptsName } from "../../fleet/fleet.ts";
import { readMirror } from "../../host/pin.ts";
import { type Kube, pathOf, type Resource } from "../../kube/client.ts";
import { firstLabel, parseDnsName } from "../../net/dns-name.ts";
import { verifyRequest } from "../../pki/verify-request.ts";
import { type Asking, distinct } from "../../registration/admission/claimants.ts";
import { recordedRefusal } from "../../registration/host-status.ts";

export interface Found {
  /** The Host's name if there is one, else the name as typed. */
  readonly name: string;
  readonly nodeName: string | undefined;
  readonly host: Host | undefined;
  readonly machine: Machine | undefined;
  readonly node: Node | undefined;
  /** The requests for this name, or with its key, that are not admitted. Newest first. */
  readonly asking: readonly Asking[];
  readonly requests: readonly JoinRequest[];
}

export async function lookUp(kube: Kube, typed: string): Promise<Found> {
  const wanted = parseDnsName(typed);
  if (wanted === undefined) throw new InputError(`"${typed}" is not a host name`);
  const [host, requests] = await Promise.all([
    findHost(kube, wanted),
    kube.list(JOIN_REQUESTS, { namespace: NAMESPACE }),
  ]);
  const name = host?.metadata.name ?? wanted;
  const isRelated = (nodeName: string, key: string | undefined) =>
    acceptsName(name, nodeName) || (key !== undefined && key === host?.status?.keyFingerprint);
  // The controller's summary spares us verifying a flood. Requests that it has not answered have none.
  const related = requests.filter(
    ({ status }) => status === undefined || isRelated(status.nodeName ?? "", status.keyFingerprint),
  );
  const [verified, machine] = await Promise.all([
    unadmitted(related),
    kube.get(MACHINES, { name, namespace: MACHINE_NAMESPACE }),
  ]);
  const asking = verified.filter(({ nodeName, keyFingerprint }) => isRelated(nodeName, keyFingerprint));

  const nodeName =
    host?.status?.nodeName ??
    machine?.status?.nodeRef?.name ??
    readMirror(machine)?.pin?.nodeName ??
    addressesOfType(machine, "Hostname")[0] ??
    host?.spec?.replacement?.nodeName ??
    asking.find((one) => acceptsName(name, one.nodeName))?.nodeName;
  const node = await kube.get(NODES, { name: nodeName ?? name });
  return { name, nodeName: nodeName ?? node?.metadata.name, host, machine, node, asking, requests };
}

/** As `lookUp`, but a name that nothing has is an error. */
export async function lookUpKnown(kube: Kube, typed: string): Promise<Found> {
  const found = await lookUp(kube, typed);
  if (found.host ?? found.machine ?? found.node ?? found.asking[0]) return found;
  throw new InputError(`never heard from ${found.name}, and no Host lists it: check the name with "rollcall hosts"`);
}

export async function unadmitted(requests: readonly JoinRequest[]): Promise<Asking[]> {
  const open = requests.filter(({ status }) => status?.sealedToken === undefined);
  const verdicts = await Promise.all(open.map(verifyRequest));
  const asking = open.flatMap((request, index) => {
    const verdict = verdicts[index];
    const seen = {
      refusal: recordedRefusal(request, CONDITIONS.admitted),
      filedAt: request.metadata.creationTimestamp ?? "",
    };
    return verdict?.ok ? { ...verdict.applicant, ...seen } : [];
  });
  return distinct(asking);
}

/** By its own name, by its node's, or by the short name of an adopted node if only one has it. */
async function findHost(kube: Kube, name: string): Promise<Host | undefined> {
  const exact = await kube.get(HOSTS, { name });
  if (exact !== undefined) return exact;
  if (name.includes(".")) {
    const short = await kube.get(HOSTS, { name: firstLabel(name) });
    return (short?.status?.nodeName ?? name) === name ? short : undefined;
  }
  const names = (await tableOf(kube, HOSTS))
    .map((row) => String(row["Name"]))
    .filter((other) => firstLabel(other) === name);
  if (names.length > 1) throw new InputError(`${name} could be any of ${names.join(", ")}: give the whole name`);
  return names[0] === undefined ? undefined : kube.get(HOSTS, { name: names[0] });
}

/** The columns that `oc get -o wide` shows, which are a small part of the objects. */
export async function tableOf(kube: Kube, resource: Resource<KubeObject>): Promise<Record<string, unknown>[]> {
  const { columnDefinitions, rows } = await kube.transport.json<{
    columnDefinitions: { name: string }[];
    rows: { cells: unknown[] }[];
  }>({
    method: "GET",
    path: pathOf(resource, {}, undefined, { includeObject: "None", resourceVersion: kube.listVersion }),
    accept: "application/json;as=Table;v=v1;g=meta.k8s.io",
  });
  return rows.map(({ cells }) => Object.fromEntries(columnDefinitions.map(({ name }, index) => [name, cells[index]])));
}
