/** Checks that matter only in states which a lab seldom reaches, each beside the state in which it lets things pass. */
import { expect, test } from "vitest";
import { CLIENT_SIGNER, HOST_USER_PREFIX, SERVING_SIGNER } from "../../src/api/names.ts";
import { admit } from "../../src/registration/admission/admit.ts";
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

function ruling({ fleet }, applicant) {
  const usual = { nodeName: "w1", requester: "bootstrapper", hardware: { macs: [] }, hardwareDigests: [] };
  return admit({ ...usual, ...applicant }, fleet, { now: new Date(), serialsSuspended: () => false });
}

function answer(model, applicant) {
  const result = ruling(model, applicant);
  return result.ok ? "admitted" : result.reason;
}

test("a retired board is refused even with the key that is listed", () => {
  const keyFingerprint = `SHA256:${"B".repeat(43)}`;
  const model = new ModelFleet();
  model.setHost("w1", { match: { keyFingerprint }, retired: [{ serial: "OLD1" }] });
  const answers = ["OLD1", "NEW1"].map((serial) => answer(model, { keyFingerprint, hardware: { serial, macs: [] } }));
  expect(answers).toEqual(["Blocked", "admitted"]);
});

test("a key that is pinned to a TPM checks in with that TPM only", () => {
  const [own, other] = ["a".repeat(64), "b".repeat(64)];
  const model = admitted({ pin: { tpm: own, tpmPinnedAt: "2020-01-01T00:00:00Z" } });
  const { keyFingerprint } = model.fleet.host("w1")!.status!;
  const answers = [own, other, undefined].map((tpm) => answer(model, { keyFingerprint, tpm }));
  expect(answers).toEqual(["admitted", "TPMChanged", "TPMRequired"]);
});

test("a new key with the pinned TPM may rejoin only while the old Node is not Ready", () => {
  const tpm = "a".repeat(64);
  const model = admitted({ config: { rejoin: "SameTPM" }, pin: { tpm, nodeName: "w1" } });
  model.addNode("w1", [IP]);
  const ask = () => ruling(model, { keyFingerprint: `SHA256:${"B".repeat(43)}`, tpm });
  expect(ask()).toHaveProperty("mayRejoin", true);

  model.node("w1").status.conditions = [{ type: "Ready", status: "True" }];
  expect(ask()).not.toHaveProperty("mayRejoin");
});

test("a host whose Host lists addresses gets no other", () => {
  const [listed, unlisted] = [IP, "192.0.2.2"].map((address) => admitted({ spec: { addresses: [address] } }));
  expect([reasons(listed, "w1"), reasons(unlisted, "w1")]).toEqual([["Promoted"], ["AddressNotListed"]]);
});

test("a sixth new address within a day is not promoted", () => {
  const at = "2029-12-31T23:00:00Z";
  const recent = [11, 12, 13, 14, 15].map((last) => ({ address: `192.0.2.${last}`, at }));
  const [fifth, sixth] = [recent.slice(1), recent].map((recent) => admitted({ pin: { claims: { recent } } }));
  expect([reasons(fifth, "w1"), reasons(sixth, "w1")]).toEqual([["Promoted"], ["TooManyAddresses"]]);
});
