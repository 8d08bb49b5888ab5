/** Recognising a Node that the old host registered again after it was replaced. */
import { parseUuid } from "../api/hardware.ts";
import type { Csr, Node } from "../api/objects.ts";
import { type Refusal, refuse } from "../api/refusal.ts";
import { isRetiredUuid } from "./proofs.ts";
import { isRetired } from "./retirement.ts";
import { type HostRecords, type HostState, openReplacement, pinOf, stateOf } from "./state.ts";

/** `isElsewhere` says that the Node has addresses, and none of those that the new host was given. */
export function checkStaleNode(node: Node | undefined, records: HostRecords, isElsewhere = false): Refusal | undefined {
  if (node === undefined || !isStale(node, records, isElsewhere)) return undefined;
  return refuse("StaleNode", `Node ${node.metadata.name} was registered by the host that was replaced`);
}

function isStale(node: Node, records: HostRecords, isElsewhere: boolean): boolean {
  const state = stateOf(records);
  const replacement = openReplacement(state);
  // The new host has no certificate yet, so it cannot have registered any Node.
  if (replacement !== undefined) return node.metadata.uid !== replacement.nodeUID;
  const pin = pinOf(state);
  if (pin === undefined) return isRetired(`node:${node.metadata.name}`, records.retirements);
  const uuid = parseUuid(node.status?.nodeInfo?.systemUUID ?? "");
  if (uuid !== undefined && isRetiredUuid(uuid, records)) return true;
  return isElsewhere && pin.replacementID !== undefined && !records.machine?.status?.nodeRef;
}

/** A CSR that is older than both the Node and the pin was filed by a host that had the name before. */
export function isFromEarlierHost({ metadata }: Csr, node: Node, state: HostState): boolean {
  const filedAt = metadata.creationTimestamp;
  return (
    filedAt !== undefined &&
    filedAt < (node.metadata.creationTimestamp ?? "") &&
    filedAt < (pinOf(state)?.admittedAt ?? "")
  );
}
