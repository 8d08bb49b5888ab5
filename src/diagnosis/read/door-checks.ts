/** What `rollcall doctor` says about who is kept out, and who got in another way. */
import { isApprovedByOthers } from "../../api/csr.ts";
import { HISTORY } from "../../api/history.ts";
import type { Host } from "../../api/host.ts";
import { type MachineKind, OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { LABELS, POLICIES } from "../../api/names.ts";
import type { Csr } from "../../api/objects.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import { ADMISSION_POLICIES, readRevocations } from "../../api/revocation.ts";
import type { Policy } from "../../fleet/policy.ts";
import { FOREIGN_APPROVAL } from "../../history/prune.ts";
import { indexRetirements } from "../../host/backup.ts";
import { isCutOffSince, retiredAt, standingOf } from "../../host/cut-off.ts";
import { isListed } from "../../host/listing.ts";
import { metal3NodeNames } from "../../host/metal3.ts";
import { hostForName, ownerOf } from "../../host/names.ts";
import { cutOffOf, isBlocked, pinOf, stateOf } from "../../host/state.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { counted } from "../../text/lists.ts";
import { check, type Check } from "./check.ts";

const RECENT_MS = 7 * 24 * 60 * 60_000;

export interface Door {
  readonly hosts: readonly Host[];
  readonly nodeNames: readonly string[];
  readonly machines: MachineKind;
  /** Those of the kubelets' client signer. */
  readonly csrs: readonly Csr[];
  readonly policy: Policy;
  readonly now: Date;
}

export async function doorChecks(kube: Kube, door: Door): Promise<Check[]> {
  const { hosts, nodeNames, machines, csrs, policy, now } = door;
  const [admission, retirements = [], history = [], metal3Machines = []] = await Promise.all([
    kube.get(ADMISSION_POLICIES, { name: POLICIES.revoked }),
    kube.list(RETIREMENTS).catch(ignoring(404)),
    kube.list(HISTORY, { labelSelector: `${LABELS.action}=${FOREIGN_APPROVAL}` }).catch(ignoring(404)),
    machines === OPENSHIFT_MACHINES ? [] : kube.list(OPENSHIFT_MACHINES).catch(ignoring(403, 404)),
  ]);
  const byName = new Map(hosts.map((host) => [host.metadata.name, host]));
  const directory = { host: (name: string) => byName.get(name) };
  const lists = readRevocations(admission);
  const index = indexRetirements(retirements);

  const soft: string[] = [];
  const due = new Set(retirements.flatMap(({ spec }) => spec.nodeName ?? []));
  for (const host of hosts) {
    const state = stateOf({ host });
    const cutOff = cutOffOf(state);
    const nodeName = pinOf(state)?.nodeName;
    if (cutOff !== undefined) due.add(cutOff.nodeName);
    else if (isBlocked(state) && nodeName !== undefined)
      soft.push(`${host.metadata.name} is blocked, and ${nodeName} keeps its access`);
  }
  const open = [...due].filter((nodeName) => {
    const name = ownerOf(nodeName, directory);
    const records = { name, nodeName, host: byName.get(name), retirements: index };
    const since = cutOffOf(stateOf(records))?.at ?? retiredAt(nodeName, records, now) ?? "";
    return standingOf(nodeName, records, [], now)?.is === "revoked" && !isCutOffSince(since, nodeName, lists);
  });
  const ofMetal3 = metal3NodeNames(metal3Machines);
  const isUnlisted = (name: string) => !hostForName(name, directory) && !ofMetal3.has(name);
  const unlisted = hosts.some(isListed) ? nodeNames.filter(isUnlisted) : [];
  const recent = history.filter(({ spec }) => now.getTime() - Date.parse(spec.at) < RECENT_MS);
  const foreign = [
    ...recent.map(({ spec }) => `${spec.host}: ${spec.detail}`),
    ...csrs
      .filter((csr) => isApprovedByOthers(csr) && !csr.status?.certificate)
      .map(({ metadata }) => `CSR ${metadata.name} was approved by somebody other than Rollcall`),
  ];
  const approvals = check(
    "approvals",
    "warn",
    foreign,
    "nobody but Rollcall has approved a kubelet's CSR this week",
    'check that these hosts are yours; "lockNodes: true" in the RollcallConfig keeps other names out',
  );

  return [
    check(
      "cut-offs",
      "fail",
      open.map((name) => `${name} should be cut off, and is not`),
      `${counted(lists.revoked.length, "node name")} cut off`,
      "see the controller's log, and power those hosts off meanwhile",
    ),
    check("blocks", "warn", soft, "no blocked host keeps its access", "to cut one off: rollcall block NAME"),
    check(
      "unlisted",
      "warn",
      unlisted.map((name) => `Node ${name} has no Host`),
      "no Node is missing from the inventory",
      "rollcall approve NAME, or: rollcall remove NAME",
    ),
    ...(policy.certificates === "Rollcall" ? [approvals] : []),
  ];
}
