/** A lab with host pools. */
import assert from "node:assert/strict";
import type { HostOptions, LabHost } from "../hosts/rollcall-host.ts";
import { eventually } from "../support/eventually.ts";
import type { Json } from "./client.ts";
import { HOSTS } from "./paths.ts";
import { condition, type Rollcall, startRollcall } from "./rollcall.ts";

export const POOLS = "/apis/rollcall.internal/v1alpha1/hostpools";
export const IN_POOLS = "/api/v1/namespaces/rollcall-pools";
export const POOL_DEPLOYMENTS = "/apis/apps/v1/namespaces/rollcall-pools/deployments";

export async function startWithPools(): Promise<Rollcall> {
  const lab = await startRollcall({ render: ["--host-pools"], controller: false });
  await lab.startController({ flags: ["--host-pools"] });
  return lab;
}

export function hostPool(name: string, spec: object): object {
  return { apiVersion: "rollcall.internal/v1alpha1", kind: "HostPool", metadata: { name }, spec };
}

/** A joined host whose Host has these labels, and whose disk has these files. */
export async function labelledHost(
  lab: Rollcall,
  options: Partial<HostOptions> & { hostname: string },
  labels: object,
  files: Record<string, string> = {},
): Promise<LabHost> {
  const host = await lab.listedHost(options);
  await lab.admin.patch(`${HOSTS}/${options.hostname}`, { metadata: { labels } });
  await host.write(files);
  await host.join();
  await lab.phase(options.hostname, "Joined");
  return host;
}

/** Waits until the pool's members are these, with the actives in capitals. */
export function untilMembers(lab: Rollcall, pool: string, expected: string): Promise<void> {
  return eventually(async () => {
    const members: Json[] = (await lab.admin.get(`${POOLS}/${pool}`)).status?.members;
    assert.equal(
      members?.map(({ host, state }) => (state === "Active" ? host.toUpperCase() : host)).join(" "),
      expected,
    );
  });
}

/** Waits until the condition has this reason for the current spec, and gives it. */
export function untilReason(lab: Rollcall, pool: string, type: string, reason: string): Promise<Json> {
  return eventually(async () => {
    const object = await lab.admin.get(`${POOLS}/${pool}`);
    const found = condition(object, type);
    assert.deepEqual([found?.reason, found?.observedGeneration], [reason, object.metadata.generation], found?.message);
    return found;
  });
}
