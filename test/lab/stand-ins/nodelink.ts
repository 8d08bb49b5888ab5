/**
 * A stand-in for machine-api-operator's nodelink controller, which the lab cannot build. It follows that controller's
 * rules and shares no code with it or with Rollcall. Where the real one watches, it polls.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { MACHINE_ANNOTATION } from "../cluster/annotated.ts";
import type { Client, Json } from "../cluster/client.ts";
import { MACHINES, NODES } from "../cluster/paths.ts";

const POLL_MS = 20;

export class StandInNodelink {
  /** The writes that the API server accepted. */
  writes = 0;
  readonly #client: Client;
  /** It writes a nodeRef again only when the Node's readiness changes. */
  readonly #readiness = new Map<string, boolean>();

  constructor(client: Client) {
    this.#client = client;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(POLL_MS)) await this.pass();
  }

  async pass(): Promise<void> {
    const [nodes, machines] = await Promise.all([this.#client.list(NODES), this.#client.list(MACHINES)]);
    for (const node of nodes) {
      const [machine, rival] = matching(node, machines);
      if (machine === undefined || rival !== undefined || !(await this.#link(machine, node))) continue;
      const wanted = withSpec(node, machine);
      if (!isDeepStrictEqual(wanted, node)) await this.#update(`${NODES}/${node.metadata.name}`, wanted);
    }
  }

  async #link(machine: Json, { metadata: { name, uid }, status }: Json): Promise<boolean> {
    const isReady = !!status.conditions?.some((each: Json) => each.type === "Ready" && each.status === "True");
    if (this.#readiness.get(name) === isReady) return true;
    const linked = { ...machine.status, nodeRef: { kind: "Node", name, uid }, lastUpdated: new Date().toISOString() };
    const isWritten = await this.#update(`${MACHINES}/${machine.metadata.name}/status`, { ...machine, status: linked });
    if (isWritten) this.#readiness.set(name, isReady);
    return isWritten;
  }

  async #update(path: string, object: object): Promise<boolean> {
    const isWritten = (await this.#client.request("PUT", path, object)).status === 200;
    if (isWritten) this.writes++;
    return isWritten;
  }
}

function internalIPs({ status }: Json): string[] {
  return (status?.addresses ?? []).flatMap(({ type, address }: Json) => (type === "InternalIP" ? [address] : []));
}

function matching(node: Json, machines: Json[]): Json[] {
  const byProvider = machines.filter(({ spec }) => spec?.providerID && spec.providerID === node.spec.providerID);
  const [primary = ""] = internalIPs(node);
  return byProvider.length > 0 ? byProvider : machines.filter((machine) => internalIPs(machine).includes(primary));
}

/** It overwrites labels and annotations, adds the taints that are missing, and removes nothing. */
function withSpec(node: Json, { metadata, spec = {} }: Json): Json {
  const wanted = structuredClone(node);
  const link = { [MACHINE_ANNOTATION]: `${metadata.namespace}/${metadata.name}` };
  wanted.metadata.annotations = { ...node.metadata.annotations, ...link, ...spec.metadata?.annotations };
  if (spec.metadata?.labels) wanted.metadata.labels = { ...node.metadata.labels, ...spec.metadata.labels };
  for (const taint of spec.taints ?? []) {
    const isPresent = node.spec.taints?.some(({ key, effect }: Json) => key === taint.key && effect === taint.effect);
    if (!isPresent) (wanted.spec.taints ??= []).push(taint);
  }
  return wanted;
}
