/** The words in which the linker's suites are written. */
import { expect } from "vitest";
import { linker } from "../../lab/cluster/annotated.ts";
import type { Json } from "../../lab/cluster/client.ts";
import { MACHINES } from "../../lab/cluster/paths.ts";
import { condition } from "../../lab/cluster/rollcall.ts";
import { eventually } from "../../lab/support/eventually.ts";

export const IP = (value) => `InternalIP ${value}`;
export const H = (value) => `Hostname ${value}`;
export const D = (value) => `InternalDNS ${value}`;
export const EXTERNAL = (value) => `ExternalIP ${value}`;

export const EXTERNAL_IP = "rollcall.internal/external-ip";
export const byName = (name, ip) => [H(name), D(name), D(`${name}.ec2.internal`), IP(ip)];
export const taint = (key, value, effect = "NoSchedule") => ({ key, value, effect });
export const refTo = ({ metadata: { name, uid } }) => ({ kind: "Node", name, uid });

/** The suites are declared before their cluster starts, so they are given a way to reach it later. */
export function stepsIn(lab: () => Json) {
  const create = (name, annotations = {}, spec = {}) => lab().createMachine(name, linker(annotations), spec);
  const setStatus = (name, status) => lab().admin.patch(`${MACHINES}/${name}/status`, { status });
  const setSpec = (name, spec) => lab().admin.patch(`${MACHINES}/${name}`, { spec });
  const has = (name, addresses) => eventually(async () => expect(await lab().addresses(name)).toEqual(addresses));
  const reaches = (name, status) =>
    eventually(async () => expect((await lab().machine(name)).status).toMatchObject(status));
  const refusal = (name, type, reason) =>
    eventually(async () => {
      const found = condition(await lab().machine(name), type);
      expect(found).toMatchObject({ status: "False", reason });
      return found.message;
    });
  const nodeComesTo = (name, check) => eventually(async () => check(await lab().node(name)));
  /** Machines are reconciled in the order of their changes, so once this one is answered, earlier ones were seen. */
  async function caughtUp(name) {
    await create(`after-${name}`, { "internal-dns": `after-${name}` });
    await has(`after-${name}`, [D(`after-${name}`)]);
  }

  return { create, setStatus, setSpec, has, reaches, refusal, nodeComesTo, caughtUp };
}
