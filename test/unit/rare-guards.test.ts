/** Checks that matter only in states which a lab seldom reaches, each beside the state in which it lets things pass. */
import { expect, test } from "vitest";
import { CLIENT_SIGNER, HOST_USER_PREFIX, SERVING_SIGNER } from "../../src/api/names.ts";
import { judgeCsr } from "../../src/registration/csr/approve.ts";
import { ModelFleet } from "./model-fleet.ts";

const IP = "192.0.2.1";
const OLD_UUID = "4c4c4544-0042-3510-8054-b4c04f4e4d32";

/** Host w1, admitted, with its account and a promoted claim. */
function admitted({ hostname = "w1", spec = {}, pin = {}, config = {} } = {}) {
  const model = new ModelFleet(config);
  model.setHost("w1", spec, pin);
  const annotations = { "rollcall.internal/key-fingerprint": model.fleet.host("w1")!.status!.keyFingerprint! };
  model.caches.accounts.set("rollcall-hosts/w1", { metadata: { name: "w1", uid: "account", annotations } });
  model.setMachine("w1", { claim: { "internal-ip": IP, hostname } });
  model.settle();
  return model;
}

function verdict({ fleet }, purpose, nodeName) {
  const commonName = `system:node:${nodeName}`;
  const [signerName, username] =
    purpose === "client" ? [CLIENT_SIGNER, `${HOST_USER_PREFIX}w1`] : [SERVING_SIGNER, commonName];
  const spec = { signerName, username, uid: "account", groups: ["system:nodes"], usages: [`${purpose} auth`] };
  const csr: any = { metadata: { name: "csr" }, spec };
  return judgeCsr(csr, () => ({ ok: true, commonName, dnsNames: [], addresses: [] }), fleet).action;
}

const reasons = (model, name) => model.machine(name).status.conditions.map(({ reason }) => reason);

test("a promoted name gets no client certificate once another Host is listed under exactly that name", () => {
  const model = admitted({ hostname: "w1.example.test" });
  expect(verdict(model, "client", "w1.example.test")).toBe("approve");
  model.setHost("w1.example.test");
  expect(verdict(model, "client", "w1.example.test")).toBe("deny");
});

test("a linked Node that turns out to run on retired hardware gets no serving certificate", () => {
  const model = admitted({ spec: { retired: [{ uuid: OLD_UUID }] }, pin: { nodeName: "w1" } });
  model.addNode("w1", [IP]);
  model.settle();
  expect(verdict(model, "server", "w1")).toBe("approve");

  const node = model.node("w1");
  model.caches.nodes.set("w1", { ...node, status: { ...node.status, nodeInfo: { systemUUID: OLD_UUID } } });
  model.settle();
  expect([reasons(model, "w1"), verdict(model, "server", "w1")]).toEqual([["Promoted", "StaleNode"], "leave"]);
});

test.each([
  ["2020-01-01T00:00:00Z", "w1"],
  ["2029-01-01T00:00:00Z", undefined],
])("under the stock approver, a host admitted at %s is linked to a Node of 2021: %s", (admittedAt, linked) => {
  const model = admitted({ config: { certificates: "MachineApprover" }, pin: { admittedAt } });
  model.addNode("w1", [IP]);
  model.settle();
  expect(model.machine("w1").status.nodeRef?.name).toBe(linked);
});

test("an address is taken from the moment that another Machine's write is under way", () => {
  const model = new ModelFleet();
  for (const name of ["a", "b"]) model.setMachine(name, { claim: { "internal-ip": IP } });
  const status = { addresses: [{ type: "InternalIP", address: IP }] };
  model.fleet.promised.set(model.caches.machineKey("a"), { metadata: model.machine("a").metadata, status });
  model.reconcileMachine("b");
  expect([model.addresses("b"), reasons(model, "b")]).toEqual([[], ["AddressInUse"]]);
});

test("a host cannot have the address of a Node that has no Machine", () => {
  const model = admitted();
  model.addNode("master-0", ["192.0.2.2"]);
  model.setMachine("w1", { claim: { "internal-ip": "192.0.2.2" } });
  model.settle();
  expect(model.addresses("w1")).toEqual([`InternalIP ${IP}`, "Hostname w1"]);
  expect(reasons(model, "w1")).toContain("AddressInUse");
});
