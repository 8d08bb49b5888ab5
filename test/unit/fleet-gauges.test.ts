import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { OPENSHIFT_MACHINES } from "../../src/api/machine-kind.ts";
import { fleetView, registerFleetGauges } from "../../src/controller/telemetry/fleet-gauges.ts";
import { CachedFleet } from "../../src/fleet/live/cached-fleet.ts";
import { Caches } from "../../src/fleet/live/caches.ts";

const NOW = new Date("2027-03-10T12:00:00Z");
const ago = (hours) => new Date(NOW.getTime() - hours * 3_600_000).toISOString();
const pinned = (name, status = {}, spec = {}) => ({
  metadata: { name },
  spec,
  status: { keyFingerprint: `key of ${name}`, admittedBy: "Serial", admittedAt: ago(1), ...status },
});
const refused = (nodeName, keyFingerprint, requester = "bootstrap") => ({
  metadata: { name: `${nodeName} ${keyFingerprint}` },
  spec: { requester },
  status: { nodeName, keyFingerprint, conditions: [{ type: "Admitted", status: "False", reason: "NameTaken" }] },
});

async function scrape(objects) {
  const [caches, registry] = [new Caches(OPENSHIFT_MACHINES), new Registry()];
  for (const [kind, list] of Object.entries(objects))
    for (const each of list) caches[kind].set(each.metadata.name, each);
  registerFleetGauges(registry, () => fleetView(caches, new CachedFleet(caches), NOW));
  return (await registry.metrics()).split("\n");
}
const naming = (lines) =>
  lines.flatMap((line) => /^rollcall_\w+_trouble\{trouble="(\w+)",\w+="(.*)"/.exec(line)?.slice(1).join(" ") ?? []);

test("all troubled hosts are counted, and only a hundred are named", async () => {
  const lines = await scrape({
    hosts: Array.from({ length: 250 }, (_, n) => pinned(`w${n}`, { lastCheckIn: ago(30) })),
  });
  expect(lines).toContain('rollcall_troubled_hosts{trouble="Quiet"} 250');
  expect(naming(lines)).toHaveLength(100);
});

test("a stranger makes no series, under a new name or that of an admitted, a blocked or a cut-off host", async () => {
  const cutOff = { blocked: true, cutOff: { id: "1", nodeName: "cut", at: ago(1) } };
  const hosts = [
    pinned("well"),
    pinned("blocked", { lastCheckIn: ago(30) }, { blocked: true }),
    pinned("cut", {}, cutOff),
  ];
  const requests = ["new", "well", "well.example.test", "blocked", "cut"].map((name) => refused(name, "another key"));
  expect(naming(await scrape({ hosts, requests }))).toEqual([]);
});

test("an admitted host counts as refused by its key, by its node's credential, and for its claim", async () => {
  const conditions = [{ type: "AddressesValid", status: "False", reason: "AddressInUse" }];
  const hosts = [pinned("board"), pinned("lost"), pinned("moved", { conditions })];
  const requests = [refused("any-name", "key of board"), refused("lost", "new key", "system:node:lost")];
  expect(naming(await scrape({ hosts, requests }))).toEqual(["Refused board", "Refused lost", "Refused moved"]);
});

test("a pool whose active member has been down for over an hour is short", async () => {
  const pool = (name, state, hours) => ({
    metadata: { name },
    spec: { roles: [] },
    status: { members: [{ host: "w1", state, downSince: ago(hours) }] },
  });
  const pools = [pool("lost", "Active", 2), pool("rebooting", "Active", 0.5), pool("spare", "Standby", 2)];
  expect(naming(await scrape({ pools }))).toEqual(["Short lost"]);
});

test("a pool that cannot switch a member off has that trouble", async () => {
  const pool = (name, status) => ({
    metadata: { name },
    spec: { roles: [] },
    status: { conditions: [{ type: "Fenceable", status }] },
  });
  expect(naming(await scrape({ pools: [pool("blind", "False"), pool("sound", "True")] }))).toEqual([
    "Unfenceable blind",
  ]);
});
