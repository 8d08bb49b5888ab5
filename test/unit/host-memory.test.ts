/** What was pinned, retired or kept out stays so when objects are deleted, listed again or restored. */
import { expect, test } from "vitest";
import { planReplacement } from "../../src/host/decisions.ts";
import { pendingRestore } from "../../src/host/lifecycle.ts";
import { pinOf } from "../../src/host/pin.ts";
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
  const request: any = { host: model.fleet.host(name), id: "r1", expiresAt: new Date("2031-01-01"), by: "admin" };
  model.setHost(name, planReplacement(request), model.fleet.host(name).status);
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

test("a spent join secret stays spent when its Host is listed anew during the replacement", () => {
  const model = new ModelFleet();
  const match = { secretHash: SECRET };
  model.setHost("w1", { match }, { keyFingerprint: OLD_KEY, admittedBy: "Secret" });
  replace(model, "w1");

  const anew = { metadata: { name: "w1", uid: "anew" }, spec: { match } };
  const restored = { ...anew, spec: { match, ...pendingRestore(anew, model.machine("w1"))?.spec } };
  model.caches.hosts.set("w1", restored);
  expect([pendingRestore(restored, model.machine("w1")), pinOf(restored)]).toEqual([undefined, undefined]);
  expect(answer(model, { keyFingerprint: NEW_KEY, secretHash: SECRET })).toBe("NotListed");
});

test("a Host from a backup that is older than a replacement gets the new host's pin, not its retired one", () => {
  const model = new ModelFleet();
  model.setHost("w1", {}, { keyFingerprint: OLD_KEY });
  const backup = model.fleet.host("w1")!;
  model.setHost("w1", { retired: [{ keyFingerprint: OLD_KEY }] }, { keyFingerprint: NEW_KEY });

  const host = { ...backup, metadata: { name: "w1", uid: "anew" } };
  const { spec } = pendingRestore(host, model.machine("w1"))!;
  const { pin } = pendingRestore({ ...host, spec }, model.machine("w1")) ?? {};
  expect(pin?.keyFingerprint).toBe(NEW_KEY);
  expect(pendingRestore({ ...host, spec, status: pin }, model.machine("w1"))).toBeUndefined();
});

test("with the RollcallConfig deleted, no proof admits", () => {
  const model = new ModelFleet();
  model.setHost("w1", { match: { serial: "SER1" } });
  expect(answer(model, {})).toBe("Serial");
  model.caches.config.set("cluster", undefined);
  expect(answer(model, {})).toBe("NotListed");
});
