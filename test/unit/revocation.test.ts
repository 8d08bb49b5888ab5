/** What the policy of cut-off names lists as time passes and as it fills up. */
import { expect, test } from "vitest";
import { NO_REVOCATIONS, readRevocations, revocationVariables } from "../../src/api/revocation.ts";
import { isCutOffSince } from "../../src/host/cut-off.ts";
import { publicSerialOf } from "../../src/host/public-serial.ts";
import { retirementsOf } from "../../src/host/retirement.ts";
import { lostMarks } from "../../src/operations/lost-marks.ts";
import { planRevocations } from "../../src/registration/revocation.ts";
import { ModelFleet } from "./model-fleet.ts";

const day = (days) => new Date(Date.UTC(2030, 0, 1) + days * 86_400_000);

function remove(model, nodeName) {
  const [record] = retirementsOf(nodeName, { nodeName, cause: "Removed", at: day(0).toISOString() });
  model.caches.retirements.set(record!.metadata.name, record);
}

test("a name leaves the list once every certificate of it has run out", () => {
  const model = new ModelFleet();
  remove(model, "w1");
  const revoked = (days) => planRevocations(model.fleet, NO_REVOCATIONS, day(days)).lists.revoked;
  expect([revoked(30.9), revoked(31.1)]).toEqual([["w1"], []]);
});

test("a full list drops no name to make room, and says which it left out", () => {
  const model = new ModelFleet();
  const names = Array.from({ length: 1600 }, (_, n) => `w${String(n).padStart(62, "0")}`);
  for (const name of names) remove(model, name);
  const { lists, leftOut } = planRevocations(model.fleet, { ...NO_REVOCATIONS, revoked: names.slice(-100) }, day(1));
  expect(lists.revoked).toEqual(expect.arrayContaining(names.slice(-100)));
  expect([lists.revoked.length, leftOut.size]).toEqual([1513, 87]);
  const variables = revocationVariables(lists);
  expect(Math.max(...variables.map(({ expression }) => expression.length))).toBeLessThan(100_000);
  expect(readRevocations({ metadata: { name: "" }, spec: { variables } })).toEqual(lists);
});

test("after a long absence, a successor that may have renewed meanwhile is not locked out", () => {
  const model = new ModelFleet();
  remove(model, "w1");
  model.setHost("w1", {}, { nodeName: "w1" });
  model.addNode("w1", []);
  const held = [{ id: "new", issuedAt: day(0), expiresAt: day(30) }];
  model.setMachine("w1", { claim: { "rollcall.internal/certificates": JSON.stringify(held) } });
  const { lists } = planRevocations(model.fleet, NO_REVOCATIONS, day(1));
  expect(planRevocations(model.fleet, lists, day(20)).lists.certificates["w1"]?.ids).toEqual(["new"]);
  const late = planRevocations(model.fleet, lists, day(22));
  expect([late.lists, [...late.leftOut.keys()], late.certificates.get("w1")]).toEqual([NO_REVOCATIONS, ["w1"], []]);
});

test.each([
  ["Dell", "4B5TNM2", "4c4c4544-0042-3510-8054-b4c04f4e4d32", "w1", true],
  ["Dell, in the other byte order", "4B5TNM2", "44454c4c-4200-1035-8054-b4c04f4e4d32", "w1", true],
  ["HPE", "CZ2041W001", "39313550-3636-5a43-3230-343157303031", "w1", true],
  [
    "VMware",
    "VMWARE-42 1A 7C 55 0E 31 9B 02-AA 10 3F 6D 21 8E 4C 77",
    "557c1a42-310e-029b-aa10-3f6d218e4c77",
    "w1",
    true,
  ],
  ["a node that is named after it", "7QX41K3", "0a0a0a0a-1111-4222-8333-444444444444", "w-7qx41k3", true],
  ["another Dell's UUID", "7QX41K3", "4c4c4544-0042-3510-8054-b4c04f4e4d32", "w1", false],
  ["a random UUID", "CZ2041W001", "5b0e7c52-0c5e-4d0a-8d57-7a3a1c9e2b44", "w1", false],
])("whether a serial is public: %s", (_, serial, uuid, name, isPublic) => {
  const model = new ModelFleet();
  model.setHost(name, {}, { nodeName: name, identity: { serial, uuid } });
  expect(publicSerialOf(model.fleet.records(name))).toEqual(isPublic ? { publicSerial: serial } : {});
});

test("a blocked name stays listed for as long as it is blocked", () => {
  const model = new ModelFleet();
  model.setHost("w1", { blocked: true, cutOff: { id: "1", nodeName: "w1", at: day(0).toISOString() } }, {});
  expect(planRevocations(model.fleet, NO_REVOCATIONS, day(400)).lists.revoked).toEqual(["w1"]);
});

test("a reused name whose new certificates are not known is reported for as long as the old ones last", () => {
  const model = new ModelFleet();
  remove(model, "w1");
  model.setHost("w1", {}, { nodeName: "w1", admittedAt: day(1).toISOString() });
  model.addNode("w1", []);
  const reported = (days) => [...planRevocations(model.fleet, NO_REVOCATIONS, day(days)).leftOut.keys()];
  expect([reported(25), reported(32)]).toEqual([["w1"], []]);
});

test("the list that an earlier replacement left does not pass for a later cut-off", () => {
  const certificates = { w1: { strictUntil: "", endsAt: day(31).toISOString(), ids: ["new"] } };
  const since = (days) => isCutOffSince(day(days).toISOString(), "w1", { revoked: [], certificates });
  expect([since(0), since(5)]).toEqual([true, false]);
});

test("the serial of a listed node that never had a pin is public if its Node's UUID shows it", () => {
  const model = new ModelFleet();
  model.setHost("w1", { match: { serial: "4B5TNM2" } });
  const status = { nodeInfo: { systemUUID: "4c4c4544-0042-3510-8054-b4c04f4e4d32" } };
  const target = { ...model.fleet.records("w1"), node: { metadata: { name: "w1" }, status } };
  expect(publicSerialOf(target as any)).toEqual({ publicSerial: "4B5TNM2" });
});

test("a daily certificate that ran out during an absence may have been renewed, so its successor is not locked out", () => {
  const model = new ModelFleet();
  remove(model, "w1");
  model.setHost("w1", {}, { nodeName: "w1" });
  model.addNode("w1", []);
  const held = [30, 2].map((days) => ({ id: `${days}`, issuedAt: day(1), expiresAt: day(days) }));
  model.setMachine("w1", { claim: { "rollcall.internal/certificates": JSON.stringify(held) } });
  const { lists } = planRevocations(model.fleet, NO_REVOCATIONS, day(1.5));
  expect(planRevocations(model.fleet, lists, day(2.1)).lists.certificates).toEqual({});
});

test("a plan names the labels that an administrator set, also under OpenShift's own domains", () => {
  const labels = {
    "k8s.ovn.org/egress-assignable": "",
    "node.openshift.io/os_id": "rhcos",
    "kubernetes.io/os": "linux",
  };
  expect(lostMarks({ metadata: { name: "w1", labels } })).toEqual([
    expect.stringMatching(/: k8s.ovn.org.egress-assignable$/),
  ]);
});
