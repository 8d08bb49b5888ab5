/** Admission, approval and the life cycle, over small worlds in which names, keys and serials often collide. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { OPENSHIFT_MACHINES } from "../../src/api/machine-kind.ts";
import { CLIENT_SIGNER, HOST_USER_PREFIX, SERVING_SIGNER } from "../../src/api/names.ts";
import { CachedFleet } from "../../src/fleet/live/cached-fleet.ts";
import { Caches } from "../../src/fleet/live/caches.ts";
import { copyAnnotations } from "../../src/host/copy.ts";
import { recordedPin, withPin } from "../../src/host/pin.ts";
import { isSettled } from "../../src/host/state.ts";
import { annotationChanges, nodeToDelete, restoration } from "../../src/host/upkeep.ts";
import { keyOf } from "../../src/kube/store.ts";
import { admit } from "../../src/registration/admission/admit.ts";
import { judgeCsr } from "../../src/registration/csr/approve.ts";

const NOW = new Date("2030-01-01T00:00:00Z");
const WHEN = { now: NOW, serialsSuspended: () => false };
const [A, B, C] = ["A", "B", "C"].map((letter) => `SHA256:${letter.repeat(43)}`);

const sometimes = (arbitrary) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, arbitrary);
const mostly = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const key = fc.constantFrom(A, B, C);
const serial = fc.constantFrom("SER1", "SER2");
const nodeName = fc.constantFrom("w1", "w1", "w1.example.test", "w2");

const pin = fc.record({
  keyFingerprint: key,
  hardwareDigests: serial.map((each) => [each]),
  admittedBy: fc.constant("Serial"),
  admittedAt: fc.constant("2029-01-01T00:00:00Z"),
  nodeName: mostly(fc.constant("w1")),
  replacementID: sometimes(fc.constant("r1")),
});
const spec = fc.record({
  match: fc.record({ serial: mostly(serial), keyFingerprint: sometimes(key) }),
  blocked: sometimes(fc.boolean()),
  approval: sometimes(fc.record({ keyFingerprint: key, keepNode: fc.boolean() })),
  retired: sometimes(key.map((keyFingerprint) => [{ keyFingerprint }])),
  replacement: sometimes(
    fc.record({
      id: fc.constant("r1"),
      expiresAt: fc.constantFrom("2029-06-01T00:00:00Z", "2031-01-01T00:00:00Z"),
      nodeName: fc.constant("w1"),
      nodeUID: fc.constantFrom("node", "an earlier node", undefined),
    }),
  ),
});
const host = fc.record({
  metadata: fc.constant({ name: "w1", uid: "host" }),
  spec,
  status: fc.oneof(pin, fc.constant({})),
});
const world = fc.record({ host, hasNode: fc.boolean(), isLinked: fc.boolean(), accountKey: key });
const applicant = fc
  .record({ nodeName, keyFingerprint: key, serial, asNode: sometimes(nodeName) })
  .map((given): any => ({
    nodeName: given.nodeName,
    keyFingerprint: given.keyFingerprint,
    requester: given.asNode ? `system:node:${given.asNode as string}` : "bootstrapper",
    hardware: { serial: given.serial, macs: [] },
    hardwareDigests: [given.serial],
  }));

function build({ host: listed, hasNode, isLinked, accountKey }) {
  const caches = new Caches(OPENSHIFT_MACHINES);
  const put = (cache, object) => cache.set(keyOf(object.metadata), object);
  const addresses = [
    { type: "Hostname", address: "w1" },
    { type: "InternalIP", address: "192.0.2.1" },
  ];
  const metadata = {
    name: "w1",
    namespace: "openshift-machine-api",
    annotations: copyAnnotations(listed, recordedPin(listed)),
  };
  const annotations = { "rollcall.internal/key-fingerprint": accountKey };
  put(caches.config, { metadata: { name: "cluster" }, spec: {} });
  put(caches.hosts, listed);
  put(caches.machines, {
    metadata,
    status: { addresses, nodeRef: isLinked ? { name: "w1", uid: "node" } : undefined },
  });
  put(caches.accounts, { metadata: { name: "w1", namespace: "rollcall-hosts", uid: "account", annotations } });
  if (hasNode) put(caches.nodes, { metadata: { name: "w1", uid: "node" } });
  return { caches, fleet: new CachedFleet(caches), put };
}

/** Checks the property, and that each of the named cases came up, so that it cannot pass by saying nothing. */
function forAll(arbitraries, cases, check) {
  const met = new Set();
  fc.assert(
    fc.property(fc.tuple(...arbitraries), (values) => void met.add(check(...values))),
    { seed: 6, numRuns: 2500 },
  );
  expect([...met]).toEqual(expect.arrayContaining(cases));
}

const isRetired = ({ spec: { retired } }, fingerprint) => retired?.[0].keyFingerprint === fingerprint;

/** A pin is void if its key is retired, or if a later replacement names the Node that is there. */
function heldPin({ host: listed, hasNode }) {
  const recorded = recordedPin(listed);
  const isSuperseded = hasNode && listed.spec.replacement?.nodeUID === "node" && recorded?.replacementID !== "r1";
  return recorded && !isRetired(listed, recorded.keyFingerprint) && !isSuperseded ? recorded : undefined;
}

test("nobody is admitted without the evidence that the pin then names", () => {
  forAll([world, applicant], ["check-in", "Approval", "Adoption", "Key", "Serial"], (given, asking) => {
    const { fleet } = build(given);
    // The controller lets a request wait until then.
    if (!isSettled(fleet.state("w1"))) return "waits";
    const result = admit(asking, fleet, WHEN);
    if (!result.ok) return result.reason;
    const { match, approval, blocked, replacement } = given.host.spec;
    const before = heldPin(given);
    const isApproved = approval?.keyFingerprint === asking.keyFingerprint;
    expect([result.host, result.pin.keyFingerprint]).toEqual(["w1", asking.keyFingerprint]);
    expect(blocked || isRetired(given.host, asking.keyFingerprint)).toBe(false);
    if (before?.keyFingerprint === asking.keyFingerprint) {
      expect(isApproved || before!.hardwareDigests![0] === asking.hardware.serial).toBe(true);
      return "check-in";
    }
    const { admittedBy } = result.pin;
    expect(asking.nodeName).toMatch(/^w1\b/);
    expect(before).toBeUndefined();
    if (admittedBy === "Approval") expect(isApproved).toBe(true);
    else expect(match.serial ?? asking.hardware.serial).toBe(asking.hardware.serial);
    if (admittedBy === "Key") expect(match.keyFingerprint).toBe(asking.keyFingerprint);
    if (admittedBy === "Serial") expect(match.serial).toBe(asking.hardware.serial);
    if (admittedBy === "Key" || admittedBy === "Serial") {
      expect(given.hasNode && asking.nodeName === "w1").toBe(false);
      expect(replacement?.expiresAt ?? "never").not.toMatch(/^2029/);
    }
    if (admittedBy === "Adoption") {
      const evidence = [asking.requester, given.hasNode, replacement, result.trustsRequester];
      expect(evidence).toEqual(["system:node:w1", true, undefined, true]);
    }
    return admittedBy;
  });
});

test("an admission that is repeated after a crash gives the same pin, and shuts out every unapproved key", () => {
  forAll([world, applicant, applicant], ["admitted"], (given, asking, other) => {
    const { caches, fleet, put } = build(given);
    const first = admit(asking, fleet, WHEN);
    if (!first.ok || !isSettled(fleet.state("w1"))) return "refused";
    put(caches.hosts, { ...given.host, status: withPin(given.host.status, first.pin) });
    const again = admit(asking, fleet, { ...WHEN, now: new Date("2035-01-01") });
    expect(again).toMatchObject({
      ok: true,
      pin: { ...first.pin, nodeName: first.pin.nodeName ?? (again as any).pin?.nodeName },
    });
    const mayEnter = [asking.keyFingerprint, given.host.spec.approval?.keyFingerprint].includes(other.keyFingerprint);
    if (!mayEnter) expect(admit(other, fleet, WHEN).ok).toBe(false);
    return "admitted";
  });
});

test("while serials are suspended, the answer for an unpinned Host does not tell a right serial from a wrong one", () => {
  forAll([world, applicant], ["SerialSuspended"], (given, asking) => {
    const { match, approval } = given.host.spec;
    if (recordedPin(given.host) || approval || match.keyFingerprint || asking.requester !== "bootstrapper")
      return "other";
    const [one, other] = ["SER1", "SER2"].map((guess) =>
      admit({ ...asking, hardware: { serial: guess, macs: [] } }, build(given).fleet, {
        ...WHEN,
        serialsSuspended: () => true,
      }),
    );
    expect(one).toEqual(other);
    return one!.ok || one!.reason;
  });
});

test("a certificate is approved only for the host that asks, under its own name and addresses", () => {
  const usual = (right, ...wrong) => fc.constantFrom(right, right, right, right, ...wrong);
  const request = fc.boolean().chain((isClient) => {
    const [own, other] = isClient ? [0, 1] : [1, 0];
    const either = (pair, ...wrong) => usual(pair[own], pair[other], ...wrong);
    return fc.record({
      username: either([`${HOST_USER_PREFIX}w1`, "system:node:w1"], `${HOST_USER_PREFIX}w2`, "bootstrapper"),
      signerName: either([CLIENT_SIGNER, SERVING_SIGNER]),
      usages: either([["client auth"], ["server auth"]], ["client auth", "server auth"]),
      dnsNames: either([[], ["w1"]], ["w1", "api"]),
      addresses: either([[], ["192.0.2.1"]], ["192.0.2.2"]),
      uid: usual("account", "an earlier account"),
      commonName: usual("system:node:w1", "system:node:w2"),
    });
  });
  forAll([world, fc.array(request, { minLength: 8 })], [CLIENT_SIGNER, SERVING_SIGNER], (given, requests) => {
    const { fleet } = build(given);
    const approved = requests.filter((each) => {
      const csr: any = { metadata: { name: "csr" }, spec: { ...each, groups: ["system:nodes"] } };
      return judgeCsr(csr, () => ({ ok: true, ...each }), fleet).action === "approve";
    });
    for (const { signerName, username, uid, commonName, usages, dnsNames, addresses } of approved) {
      const pinned = recordedPin(given.host)!;
      expect([commonName, Boolean(given.host.spec.blocked)]).toEqual(["system:node:w1", false]);
      if (signerName === CLIENT_SIGNER) {
        expect([username, uid, given.accountKey]).toEqual([`${HOST_USER_PREFIX}w1`, "account", pinned.keyFingerprint]);
        expect([...usages, ...dnsNames, ...addresses]).toEqual(["client auth"]);
        expect(isRetired(given.host, pinned.keyFingerprint) || (given.hasNode && !pinned.nodeName)).toBe(false);
      } else {
        expect([username, pinned.nodeName, given.hasNode, given.isLinked]).toEqual([commonName, "w1", true, true]);
        expect(["server auth", "w1", "192.0.2.1"]).toEqual(
          expect.arrayContaining([...usages, ...dnsNames, ...addresses]),
        );
      }
    }
    return approved[0]?.signerName;
  });
});

test("a Host that is made anew gets back its block and its pin, and the pin comes last", () => {
  forAll([world], [0, 1, 2], (given) => {
    const { caches, fleet, put } = build(given);
    const { blocked, retired, match } = given.host.spec;
    if (given.host.spec.replacement) return "other";
    let anew: any = { metadata: { name: "w1", uid: "anew" }, spec: { match, retired } };
    put(caches.hosts, anew);
    let steps = 0;
    for (let write: any; (write = restoration(anew, fleet.state("w1"))); steps++) {
      expect([steps < 2, recordedPin(anew), isSettled(fleet.state("w1"))]).toEqual([true, undefined, false]);
      expect(annotationChanges(anew, fleet.records("w1"))).toEqual({});
      anew = { ...anew, ...write, spec: { ...anew.spec, ...write.spec } };
      put(caches.hosts, anew);
    }
    expect([recordedPin(anew), anew.spec.blocked]).toEqual([heldPin(given), blocked || undefined]);
    return steps;
  });
});

test("a Node is deleted only by the UID that a replacement names, and only until the new host is pinned", () => {
  forAll([world], ["deleted"], (given) => {
    const { fleet } = build(given);
    if (nodeToDelete(fleet.records("w1")) === undefined) return "kept";
    expect([given.host.spec.replacement?.nodeUID, heldPin(given)]).toEqual(["node", undefined]);
    expect(isSettled(fleet.state("w1"))).toBe(false);
    return "deleted";
  });
});
