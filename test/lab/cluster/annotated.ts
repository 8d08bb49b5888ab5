/** Machines and Nodes that an administrator makes, with no agent and no kubelet behind them. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/eventually.ts";
import type { Json } from "./client.ts";
import { LINKER, MACHINES, NODES } from "./paths.ts";
import type { Rollcall } from "./rollcall.ts";

export const ALL_MACHINES = "/apis/machine.openshift.io/v1beta1/machines";
export const MACHINE_ANNOTATION = "machine.openshift.io/machine";
export const OWNED = "rollcall.internal/owned";

const QUIET_MS = 250;

/** Gives each key that has no prefix machine-node-linker's. */
export function linker(annotations: Record<string, string | null | undefined>): object {
  const prefixed = Object.entries(annotations).map(([key, text]) => [
    key.includes("/") ? key : `${LINKER}/${key}`,
    text,
  ]);
  return Object.fromEntries(prefixed);
}

/** From "Type value", as `Rollcall.addresses` gives them. */
export function addressList(...entries: string[]): object[] {
  return entries.map((entry) => entry.split(" ")).map(([type, address]) => ({ type, address }));
}

export function annotate(lab: Rollcall, name: string, annotations: Record<string, string | null>): Promise<Json> {
  return lab.admin.patch(`${MACHINES}/${name}`, { metadata: { annotations: linker(annotations) } });
}

export function createNode(lab: Rollcall, name: string, ips: string[], { metadata, spec }: Json = {}): Promise<Json> {
  const addresses = addressList(...ips.map((ip) => `InternalIP ${ip}`), `Hostname ${name}`);
  return lab.admin.create(NODES, { metadata: { name, ...metadata }, spec, status: { addresses } });
}

/** A Node's taints as kubectl spells them, without the one that the API server gives to every new Node. */
export function taintsOf(node: Json): string[] {
  return (node.spec.taints ?? [])
    .filter(({ key }: Json) => key !== "node.kubernetes.io/not-ready")
    .map(({ key, value = "", effect }: Json) => `${key}=${value}:${effect}`);
}

/** Every Machine and Node, once none has changed for a while. Two writers that fight never get there. */
export function settled(lab: Rollcall): Promise<Json[]> {
  const snapshot = async () => (await Promise.all([lab.admin.list(ALL_MACHINES), lab.admin.list(NODES)])).flat();
  return eventually(async () => {
    const before = await snapshot();
    await sleep(QUIET_MS);
    assert.deepEqual(await snapshot(), before);
    return before;
  });
}
