/** After a long shutdown: the pending CSRs of known nodes that no agent speaks for, and what there is to go on. */
import { isPending } from "../../api/csr.ts";
import { nameAfter, NODE_USER_PREFIX, SERVING_SIGNER } from "../../api/names.ts";
import { type Csr, isControlPlane, isReady, type Node } from "../../api/objects.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { ownerOf } from "../../host/names.ts";
import { isRetired } from "../../host/retirement.ts";
import { isBlocked, openReplacement, pinOf } from "../../host/state.ts";
import { type ReadCsr, readWithUsage } from "./approve.ts";
import { bootstrapCsrName, newestFirst } from "./stock-approver.ts";

export interface WaitingCsr {
  readonly csr: Csr;
  readonly nodeName: string;
  readonly kind: "client" | "serving";
  /** Its agent may yet renew the certificate itself, which is far better proof. */
  readonly hasAgent: boolean;
  readonly evidence: readonly string[];
}

/** The newest CSR of each kind for each node. */
export function recoveryCandidates(csrs: readonly Csr[], readCsr: ReadCsr, fleet: Fleet): WaitingCsr[] {
  const groups = new Map<string, WaitingCsr[]>();
  for (const csr of newestFirst(csrs.filter(isPending))) {
    const candidate = clientCandidate(csr, readCsr, fleet) ?? servingCandidate(csr, readCsr, fleet);
    const key = `${candidate?.nodeName} ${candidate?.kind}`;
    if (candidate !== undefined) groups.set(key, [...(groups.get(key) ?? []), candidate]);
  }
  return [...groups.values()].flatMap(([newest, ...older]) => {
    const rivals =
      older.length === 0
        ? []
        : [`it is the newest of ${older.length + 1} that ask for the same; kubelet files one every 15 minutes`];
    return newest === undefined ? [] : { ...newest, evidence: [...newest.evidence, ...rivals] };
  });
}

function knownNode(name: string | undefined, fleet: Fleet): Node | undefined {
  if (name === undefined) return undefined;
  const state = fleet.state(ownerOf(name, fleet));
  const isOut = pinOf(state) === undefined && isRetired(`node:${name}`, fleet.retirements);
  return isOut || isBlocked(state) || openReplacement(state) !== undefined ? undefined : fleet.node(name);
}

function clientCandidate(csr: Csr, readCsr: ReadCsr, fleet: Fleet): WaitingCsr | undefined {
  const node = knownNode(bootstrapCsrName(csr, readCsr), fleet);
  // A Ready node has a working certificate, so whoever asks for its name is somebody else.
  if (node === undefined || isReady(node) || !readWithUsage(csr, "client auth", readCsr).ok) return undefined;
  const { name, creationTimestamp } = node.metadata;
  const evidence = [
    `Node ${name} is a ${isControlPlane(node) ? "control-plane node" : "worker"} since ${creationTimestamp}, and is not Ready`,
    `filed at ${csr.metadata.creationTimestamp} with the bootstrap credential, which is public, so nothing proves which host sent it`,
  ];
  return { csr, nodeName: name, kind: "client", hasAgent: fleet.hostOfNode(name) !== undefined, evidence };
}

function servingCandidate(csr: Csr, readCsr: ReadCsr, fleet: Fleet): WaitingCsr | undefined {
  const { username, signerName } = csr.spec;
  const node = knownNode(signerName === SERVING_SIGNER ? nameAfter(NODE_USER_PREFIX, username) : undefined, fleet);
  if (node === undefined) return undefined;
  const { name } = node.metadata;
  // The controller judges a pinned host's serving CSR against validated addresses.
  if (fleet.hostOfNode(name) !== undefined && fleet.policy.certificates === "Rollcall") return undefined;
  const content = readWithUsage(csr, "server auth", readCsr);
  if (!content.ok || content.commonName !== username) return undefined;
  const asked = [...content.dnsNames, ...content.addresses];
  const isOwn = (value: string) =>
    fleet.nodesWithAddress(value).every((other) => other === node) && fleet.nodesWithAddress(value).length > 0;
  if (!asked.every(isOwn)) return undefined;
  const evidence = [
    `filed by ${name} with its own client certificate`,
    `asks for ${asked.join(", ")}, which its Node reports and no other does`,
  ];
  return { csr, nodeName: name, kind: "serving", hasAgent: false, evidence };
}
