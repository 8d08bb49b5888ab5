/** What was pinned, retired or kept out stays so when objects are deleted, listed again or restored. */
import { expect, test } from "vitest";
import { planReplacement } from "../../src/host/transitions/replace.ts";
import { admit } from "../../src/registration/admission/admit.ts";
import { ModelFleet } from "./model-fleet.ts";

const NOW = new Date("2030-01-01T00:00:00Z");
const [OLD_KEY, NEW_KEY] = ["A", "B"].map((letter) => `SHA256:${letter.repeat(43)}`);
const SECRET = `sha256:${"5".repeat(64)}`;

/** The evidence that admits the applicant, or the reason that refuses it. */
function answer({ fleet }, { serial = "SER1", ...given }) {
  const usual = { nodeName: "w1", keyFingerprint: OLD_KEY, requester: "bootstrapper", hardwareDigests: [serial] };
  const applicant: any = { ...usual, hardware: { serial, macs: [] }, ...given };
  const result = admit(applicant, fleet, { now: NOW, serialsSuspended: () => false });
  return result.ok ? result.pin.admittedBy : result.reason;
}

function replace(model, name) {
  const request: any = { id: "r1", expiresAt: new Date("2031-01-01"), by: "admin", now: NOW, admitBy: [] };
  const { writes }: any = planReplacement(model.fleet.records(name), request);
  model.setHost(name, writes[0].spec, model.fleet.host(name).status);
}

test("a cloned disk is not adopted in the original's place while their Host is deleted", () => {
  const model = new ModelFleet();
  model.setHost("w1", {}, { keyFingerprint: OLD_KEY, hardwareDigests: ["SER1"], nodeName: "w1" });
  model.addNode("w1", []);
  model.caches.hosts.set("w1", undefined);
  expect(answer(model, { requester: "system:node:w1", serial: "CLONE" })).toBe("HardwareChanged");
  expect(answer(model, { requester: "system:node:w1" })).toBe("Adoption");
});

test.each([
  ["w1", "w1.example.test"],
  ["w1.example.test", "w1"],
])("a key that was removed as %s is not admitted as %s when the inventory is applied again", (removed, nodeName) => {
  const model = new ModelFleet();
  const metadata = { namespace: "rollcall", name: "removed-hosts" };
  model.caches.removed.set("rollcall/removed-hosts", { metadata, data: { [removed]: OLD_KEY! } });
  model.setHost("w1", { match: { serial: "SER1" } });
  expect(answer(model, { nodeName })).toBe("Blocked");
  expect(answer(model, { nodeName, keyFingerprint: NEW_KEY })).toBe("Serial");
});

test.each(["Secret", "Approval", "Adoption"])(
  "a replacement retires the join secret of a host whose key was pinned by %s",
  (admittedBy) => {
    const model = new ModelFleet();
    const status = { keyFingerprint: OLD_KEY, admittedBy, identity: { secretHash: SECRET } };
    model.setHost("w1", { match: { secretHash: SECRET } }, status);
    replace(model, "w1");
    expect(answer(model, { keyFingerprint: NEW_KEY, secretHash: SECRET })).toBe("NotListed");
  },
);

test("with the RollcallConfig deleted, no proof admits", () => {
  const model = new ModelFleet();
  model.setHost("w1", { match: { serial: "SER1" } });
  expect(answer(model, {})).toBe("Serial");
  model.caches.config.set("cluster", undefined);
  expect(answer(model, {})).toBe("NotListed");
});

test("blades that are listed with one serial and different UUIDs can both join, and a stranger with that serial cannot", () => {
  const [one, two] = ["a", "b"].map((digit) => `${digit}0000000-1111-4222-8333-444444444444`);
  const model = new ModelFleet();
  model.setHost("w2", { match: { serial: "SER1", uuid: one } }, { identity: { serial: "SER1", uuid: one } });
  model.setHost("w1", { match: { serial: "SER1", uuid: two } });
  const hardware = { serial: "SER1", uuid: two, macs: [] };
  expect(answer(model, { hardware })).toBe("Serial");
  model.setHost("w1", { match: { serial: "SER1" } });
  expect(answer(model, { hardware })).toBe("DuplicateSerial");
});
