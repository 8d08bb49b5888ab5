/** No two Machines share an address, and none loses a good status while its Node stays. */
import type { Json } from "../../cluster/client.ts";
import type { Findings } from "./findings.ts";
import { isLeaving } from "./hosts.ts";
import type { Change, Store } from "./store.ts";

function entries(machine: Json): { type: string; address: string }[] {
  return machine?.status?.addresses ?? [];
}

export function checkMachine({ name, before, after }: Change, store: Store, findings: Findings): void {
  findings.count("versions of Machines");
  const fail = (what: string) => findings.fail(`Machine ${name} ${what}: ${JSON.stringify(after?.status)}`);
  const [oldRef, nodeRef] = [before?.status?.nodeRef, after?.status?.nodeRef];
  const held = entries(after).map(({ address }) => address);
  for (const [otherName, other] of store.all("machines")) {
    const shared = otherName !== name && entries(other).find(({ address }) => held.includes(address));
    if (shared) fail(`shares ${shared.address} with ${otherName}`);
  }
  const types = entries(after).map(({ type }) => type);
  if (types.includes("InternalDNS") && !nodeRef) fail("has InternalDNS without a nodeRef");
  if (nodeRef && nodeRef.name !== name) fail("is linked to another host's Node");

  const hasLostNode = oldRef !== undefined && oldRef.uid !== store.get("minions", name)?.metadata.uid;
  if (hasLostNode || isLeaving(store.get("hosts", name))) return;
  if (after === undefined) return fail("was deleted");
  if (oldRef && oldRef.uid !== nodeRef?.uid) fail("lost its nodeRef");
  for (const { type } of entries(before)) if (!types.includes(type)) fail(`lost its ${type}`);
}
