import { expect, test } from "vitest";
import { HostSpec, HostStatus } from "../../src/api/host.ts";
import { HOST, summariseHost, summariseNode } from "../../src/summary/allow-list.ts";
import { pack, partNames, SUMMARISED, unpack } from "../../src/summary/parts.ts";

test("somebody has decided, for each field of a Host, whether a viewer sees it", () => {
  const withheld = (schema, allowed) => Object.keys(schema.entries).filter((field) => !(field in allowed));
  expect(withheld(HostSpec, HOST.spec)).toEqual(["match", "bmc"]);
  expect(withheld(HostStatus, HOST.status).sort()).toEqual([
    "hardwareDigests",
    "identity",
    "inHistory",
    "macs",
    "weakProofAt",
  ]);
});

test("a field that the allow-list does not name stays out, at any depth", () => {
  const later = "SERIAL";
  const summary = summariseHost({
    later,
    metadata: { name: "w1", later, annotations: { note: later } },
    spec: { later, replacement: { id: "1", serial: later }, retired: [{ cause: "Replaced", publicSerial: later }] },
    status: { later, conditions: [{ type: "Joined", later }] },
  });
  expect(summary).toMatchObject({ spec: { replacement: { id: "1" }, retired: [{ cause: "Replaced" }] } });
  expect(JSON.stringify(summary)).not.toContain(later);
});

test("a kubelet cannot make its Node's summary large", () => {
  const many = (make) => Array.from({ length: 2000 }, (_, n) => make(`${n}`.padEnd(60, "x")));
  const long = "x".repeat(100_000);
  const summary = summariseNode({
    metadata: { name: "w1", labels: Object.fromEntries(many((n) => [`node-role.kubernetes.io/${n}`, n])) },
    spec: { taints: many((n) => ({ key: `rollcall.internal/${n}`, effect: "NoSchedule" })) },
    status: { addresses: many(() => ({ type: long, address: long })), conditions: [{ type: "Ready", status: long }] },
  });
  expect(JSON.stringify(summary).length).toBeLessThan(15_000);
});

test("each Host is in one part, whose bytes do not depend on the order of the cache", () => {
  const hosts = Array.from({ length: 300 }, (_, n) => ({ metadata: { name: `w${n}` } }));
  const kind = SUMMARISED.hosts;
  const parts = (objects) => partNames(kind).map((name) => pack(kind, name, objects));
  expect(parts(hosts.toReversed())).toEqual(parts(hosts));
  const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
  expect(names(parts(hosts).flatMap((part) => unpack(kind, part)))).toEqual(names(hosts));
});
