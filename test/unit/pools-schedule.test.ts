import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { candidateOf } from "../../src/pools/schedule/candidate.ts";
import { planPool } from "../../src/pools/schedule/schedule.ts";
import type { Json } from "../lab/cluster/client.ts";

const RACK = "rollcall.internal/rack";
const CHASSIS = "rollcall.internal/chassis";
const MINUTE = 60_000;
const T0 = Date.parse("2030-01-01T12:00:00Z");
const at = (minutes: number) => new Date(T0 + minutes * MINUTE);

/** `down` is the minute at which its Node went NotReady. */
function host(name, { rack, labels, down, cordoned, spec, status, phase = "Joined", nodeMetadata }: Json = {}) {
  const ready = { type: "Ready", status: down === undefined ? "True" : "Unknown" };
  const conditions = [{ ...ready, lastTransitionTime: at(down ?? -600).toISOString() }];
  return candidateOf(
    { metadata: { name, labels: { ...labels, ...(rack && { [RACK]: rack }) } }, spec, status: { phase, ...status } },
    { metadata: { name, ...nodeMetadata }, spec: { unschedulable: cordoned }, status: { conditions } },
  );
}

const role = (active, standby, more = {}) => ({ name: "web", selector: {}, count: { active, standby }, ...more });

function plan(roles, hosts, earlier?: Json, minutes = 0, taken: string[] = []) {
  const pool = { metadata: { name: "p" }, spec: { roles }, status: { failoverPaused: earlier?.isPaused } };
  const delays = { afterMs: 10 * MINUTE, afterUpdateMs: 60 * MINUTE };
  return planPool({ pool, members: earlier?.members ?? [], hosts, taken: new Set(taken), delays, now: at(minutes) });
}

/** Actives in capitals. */
const shown = ({ members }) => members.map((m) => (m.state === "Active" ? m.host.toUpperCase() : m.host)).join(" ");
const fleet = (names: string, changes = {}) => names.split("").map((name) => host(name, changes[name]));

describe("scheduling", () => {
  test("a shortfall says what is missing, and why each other Host will not do", () => {
    const hosts = fleet("abcdefghij", {
      a: { rack: "r1" },
      b: { rack: "r1" },
      d: { rack: "r2", down: 0 },
      e: { rack: "r3", phase: "Admitted" },
      f: { rack: "r4", spec: { role: "ControlPlane" } },
      g: { rack: "r5", nodeMetadata: { labels: { "node-role.kubernetes.io/master": "" } } },
      h: { rack: "r6" },
      i: { rack: "r7", spec: { blocked: true } },
      j: { rack: "r8", spec: { role: "Bastion" } },
    });
    const result = plan([role(2, 1, { spreadTopology: "PerRack" })], hosts, undefined, 0, ["h"]);
    expect(shown(result)).toBe("A");
    expect(result.shortfalls).toEqual([
      `web has 1 of 2 active and 0 of 1 standby: of the other Hosts that match, 1 is in the same ${RACK} as a member, ` +
        `1 is without the label ${RACK}, 1 is not Ready, 1 is not joined, 2 are in the control plane, ` +
        "1 is in another pool, 1 is blocked, 1 is a bastion",
    ]);
  });

  test("PerHost spreads over chassis, and a Node's own labels count for nothing", () => {
    const hosts = fleet("abcd", {
      a: { nodeMetadata: { labels: { [CHASSIS]: "c0" } } },
      b: { labels: { [CHASSIS]: "c1" } },
      c: { labels: { [CHASSIS]: "c1" } },
      d: { labels: { [CHASSIS]: "c2" } },
    });
    expect(shown(plan([role(4, 0, { spreadTopology: "PerHost" })], hosts))).toBe("B D");
  });

  test.each([
    [{ key: "flavor", operator: "In", values: ["x"] }, "A"],
    [{ key: "flavor", operator: "NotIn", values: ["x"] }, "B C"],
    [{ key: "flavor", operator: "Exists" }, "A B"],
    [{ key: "flavor", operator: "DoesNotExist" }, "C"],
    [{ key: "constructor", operator: "Exists" }, ""],
  ])("the selector %j takes %j", (requirement, expected) => {
    const hosts = fleet("abc", { a: { labels: { flavor: "x" } }, b: { labels: { flavor: "y" } } });
    expect(shown(plan([role(3, 0, { selector: { matchExpressions: [requirement] } })], hosts))).toBe(expected);
  });

  test("scaling down releases standbys first, and scaling up promotes them first", () => {
    const hosts = fleet("abcde");
    const before = plan([role(3, 1)], hosts);
    expect(shown(before)).toBe("A B C d");
    expect(shown(plan([role(3, 0)], hosts, before))).toBe("A B C");
    expect(shown(plan([role(2, 1)], hosts, before))).toBe("A B c");
    expect(shown(plan([role(4, 1)], hosts, before))).toBe("A B C D e");
  });

  test("a role that can use any host leaves another the one that it needs", () => {
    const roles = [role(1, 0), role(1, 0, { name: "gpu", selector: { matchLabels: { gpu: "yes" } } })];
    expect(shown(plan(roles, fleet("ab", { a: { labels: { gpu: "yes" } } })))).toBe("B A");
  });
});

describe("failover", () => {
  const roles = [role(2, 1)];
  const start = plan(roles, fleet("abcd"));
  const aDown = fleet("abcd", { a: { down: 0 } });

  test("a standby takes over after the delay, the pool backfills, and nothing fails back", () => {
    const waiting = plan(roles, aDown, start, 9);
    expect([shown(waiting), waiting.nextDeadline]).toEqual(["A B c", T0 + 10 * MINUTE + 1000]);
    const after = plan(roles, aDown, waiting, 11);
    expect(shown(after)).toBe("B C d");
    expect(after.moves.map(({ message }) => message)).toEqual([
      "released a from web: it has been down since 2030-01-01T12:00:00Z",
      "c is now Active in web",
      "d is now Standby in web",
    ]);
    expect(shown(plan(roles, fleet("abcd"), after, 20))).toBe("B C d");
  });

  test("a member that comes back in time gets the whole delay again", () => {
    const back = plan(roles, fleet("abcd"), plan(roles, aDown, start, 9), 9);
    expect(shown(plan(roles, fleet("abcd", { a: { down: 10 } }), back, 19))).toBe("A B c");
  });

  test.each([
    ["deleted", fleet("bcd")],
    ["blocked", fleet("abcd", { a: { spec: { blocked: true } } })],
    ["being replaced", fleet("abcd", { a: { spec: { replacement: { id: "1" } } } })],
  ])("a member whose Host is %s goes at once", (why, hosts) => {
    const after = plan(roles, hosts, start);
    expect([shown(after), after.moves[0]!.message]).toEqual(["B C d", expect.stringContaining(why)]);
  });

  test("a standby that is down is not promoted, and a member stays while nobody can take over", () => {
    const wide = [role(3, 1)];
    const before = plan(wide, fleet("abcd"));
    const changes = { a: { down: 0 }, d: { down: 0 } };
    expect(shown(plan(wide, fleet("abcd", changes), before, 30))).toBe("A B C d");
    expect(shown(plan(wide, fleet("abcde", changes), before, 30))).toBe("B C d E");
  });

  test("it pauses while more than half are down, and counts anew when that ends", () => {
    const paused = plan(roles, fleet("abcd", { a: { down: 0 }, b: { down: 0 } }), start, 300);
    expect([shown(paused), paused.isPaused]).toEqual(["A B c", true]);
    const resumed = plan(roles, aDown, paused, 301);
    expect([shown(resumed), resumed.isPaused]).toEqual(["A B c", false]);
    expect(shown(plan(roles, aDown, resumed, 312))).toBe("B C d");
  });

  test("exactly half is not more than half", () => {
    const pair = [role(1, 1)];
    expect(shown(plan(pair, fleet("ab", { a: { down: 0 } }), plan(pair, fleet("ab")), 11))).toBe("B");
  });

  test("one member that is down pauses nothing, so a pool of two fails over to the host that comes back", () => {
    const pair = [role(1, 1)];
    const alone = plan(pair, fleet("ab", { a: { down: 0 } }), plan(pair, fleet("ab")), 11);
    const dark = plan(pair, fleet("ab", { a: { down: 0 }, b: { down: 20 } }), alone, 60);
    const back = plan(pair, fleet("ab", { b: { down: 20 } }), dark, 61);
    expect([shown(dark), shown(back), back.isPaused]).toEqual(["B", "A", false]);
  });

  test("a pool of one fails over to a free host, and waits out the delay for a deleted Host", () => {
    const single = [role(1, 0)];
    const before = plan(single, fleet("ab"));
    expect(shown(plan(single, fleet("ab", { a: { down: 0 } }), before, 11))).toBe("B");
    const vanished = plan(single, fleet("b"), before);
    expect([shown(vanished), shown(plan(single, fleet("b"), vanished, 11))]).toEqual(["A", "B"]);
  });

  test("Hosts that all vanish keep their places for the delay, and no longer", () => {
    const vanished = plan(roles, fleet("d"), start);
    expect(shown(vanished)).toBe("A B c");
    expect(plan(roles, fleet("abcd"), vanished, 1).members).toEqual(start.members);
    expect(shown(plan(roles, fleet("d"), vanished, 11))).toBe("D");
  });

  test("an update by the MachineConfig operator holds it off, for a bounded time", () => {
    const nodeMetadata = { annotations: { "machineconfiguration.openshift.io/state": "Working" } };
    const updating = (down) => fleet("abcd", { a: { down, nodeMetadata } });
    const waiting = plan(roles, updating(0), start, 59);
    expect(shown(waiting)).toBe("A B c");
    // The node has moved its own transition time on.
    expect(shown(plan(roles, updating(60), waiting, 61))).toBe("B C d");
  });

  test("a transition time in the future delays nothing", () => {
    const hosts = fleet("abcd", { a: { down: 1e6 } });
    expect(shown(plan(roles, hosts, plan(roles, hosts, start), 11))).toBe("B C d");
  });
});

test("a host whose identity is contested is neither taken nor promoted", () => {
  const pin = { keyFingerprint: "ours", admittedBy: "Serial", admittedAt: at(0).toISOString() };
  const contested = { status: { ...pin, contestedBy: "theirs" } };
  const start = plan([role(2, 1)], fleet("abc"));
  expect(shown(plan([role(2, 1)], fleet("abcd", { a: { down: 0 }, c: contested, d: contested }), start, 11))).toBe(
    "A B c",
  );
  expect(shown(plan([role(2, 1)], fleet("abc", { a: { down: 0 }, c: { status: pin } }), start, 11))).toBe("B C");
});

describe("a cordoned Node", () => {
  const roles = [role(2, 1)];
  const start = plan(roles, fleet("abc"));
  const cordoned = { cordoned: true };

  test("is not promoted, by a failover or by scaling up, until it is uncordoned", () => {
    const changes = { a: { down: 0 }, c: cordoned };
    const waiting = plan(roles, fleet("abc", changes), start, 11);
    expect(shown(waiting)).toBe("A B c");
    expect(shown(plan(roles, fleet("abcd", changes), waiting, 12))).toBe("B c D");
    expect(shown(plan(roles, fleet("abc", { a: { down: 0 } }), waiting, 12))).toBe("B C");
    expect(plan([role(3, 1)], fleet("abc", { c: cordoned }), start).shortfalls).toEqual([
      "web has 2 of 3 active and 1 of 1 standby: of the other Hosts that match, 1 is a cordoned standby",
    ]);
  });

  test("is not taken into a role", () => {
    const result = plan(roles, fleet("abc", { a: cordoned }));
    expect([shown(result), result.shortfalls]).toEqual(["B C", [expect.stringContaining("1 is cordoned")]]);
  });

  test("keeps the place that it has, and does not count as down", () => {
    const result = plan(roles, fleet("abcd", { a: cordoned, b: cordoned, c: cordoned }), start, 600);
    expect(result).toMatchObject({ members: start.members, isPaused: false, nextDeadline: undefined });
  });

  test("is the first to stop being active when the role is scaled down", () => {
    expect(shown(plan([role(1, 1)], fleet("abc", { a: cordoned }), start))).toBe("a B");
  });
});

describe("for any pool and fleet", () => {
  const maybe = (...values) => fc.constantFrom(undefined, ...values);
  const mostlyNot = (...values) =>
    fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, fc.constantFrom(...values));
  const anyFacts = fc.record({
    labels: fc
      .record({ [RACK]: maybe("1", "2", "3"), [CHASSIS]: maybe("1", "2", "3", "4"), flavor: maybe("x", "y") })
      .map((labels) => JSON.parse(JSON.stringify(labels))),
    down: mostlyNot(-1, -30),
    cordoned: mostlyNot(true),
    spec: mostlyNot({ blocked: true }, { role: "ControlPlane" }),
    isTaken: mostlyNot(true),
  });
  const anyFleet = (maxLength) =>
    fc.array(anyFacts, { maxLength, size: "max" }).map((all) => all.map((facts, i) => ({ name: `h${i}`, ...facts })));
  const anyRoles = fc
    .array(
      fc.record({
        count: fc.record({ active: fc.nat(3), standby: fc.nat(2) }),
        topologyKey: maybe(RACK, CHASSIS),
        selector: fc.constantFrom({}, { matchLabels: { flavor: "x" } }, { matchLabels: { flavor: "y" } }),
      }),
      { minLength: 1, maxLength: 3 },
    )
    .map((roles) => roles.map((each, i) => ({ name: `role${i}`, ...each })));

  function planFor(roles, facts, earlier?) {
    const hosts = facts.map((each) => host(each.name, each));
    const taken = facts.filter((each) => each.isTaken).map((each) => each.name);
    return plan(roles, hosts, earlier, 0, taken);
  }
  const domain = (each, facts) => (each.topologyKey ? facts.labels[each.topologyKey] : facts.name);
  const suits = (each, facts) =>
    !facts.spec &&
    !facts.isTaken &&
    domain(each, facts) !== undefined &&
    (!each.selector.matchLabels || each.selector.matchLabels.flavor === facts.labels.flavor);
  const inRole = ({ members }, each, state?) =>
    members.filter((m) => m.role === each.name && m.state === (state ?? m.state));
  const check = (property: fc.IProperty<Json>) => fc.assert(property, { numRuns: 500 });

  test("after any change, members are eligible, held once, spread and within the counts", () => {
    check(
      fc.property(anyRoles, anyFleet(14), anyRoles, anyFleet(14), (oldRoles, oldFacts, roles, facts) => {
        const before = planFor(oldRoles, oldFacts);
        const result = planFor(roles, facts, before);
        const isCordoned = (member) => facts.find(({ name }) => name === member.host)?.cordoned;
        expect(new Set(result.members.map((m) => m.host)).size).toBe(result.members.length);
        for (const each of roles) {
          const known = inRole(result, each).flatMap((m) => facts.find(({ name }) => name === m.host) ?? []);
          expect(known.every((member) => suits(each, member))).toBe(true);
          expect(new Set(known.map((member) => domain(each, member))).size).toBe(known.length);
          const [active, standby] = ["Active", "Standby"].map((state) => inRole(result, each, state));
          expect(active.length <= each.count.active && standby.length <= each.count.standby).toBe(true);
          const couldServe = standby.filter((m) => !m.downSince && !isCordoned(m));
          if (active.length < each.count.active) expect(couldServe).toEqual([]);
          const wasActive = (m) => inRole(before, each, "Active").some((old) => old.host === m.host);
          expect(active.filter((m) => isCordoned(m) && !wasActive(m))).toEqual([]);
          const isShort = active.length + standby.length < each.count.active + each.count.standby;
          expect(result.shortfalls.some((text) => text.startsWith(each.name))).toBe(isShort);
        }
      }),
    );
  });

  test("the order of the hosts does not matter, and a plan is not changed by planning again", () => {
    const withShuffle = anyFleet(14).chain((facts) =>
      fc.tuple(fc.constant(facts), fc.shuffledSubarray(facts, { minLength: facts.length })),
    );
    check(
      fc.property(anyRoles, withShuffle, (roles, [facts, shuffled]) => {
        const result = planFor(roles, facts);
        expect(planFor(roles, shuffled)).toEqual(result);
        expect(planFor(roles, facts, result)).toMatchObject({ members: result.members, moves: [] });
      }),
    );
  });

  test("more hosts and higher counts displace no incumbent", () => {
    check(
      fc.property(anyRoles, anyFleet(14), fc.nat(14), fc.nat(2), (roles, facts, cut, more) => {
        const before = planFor(roles, facts.slice(cut));
        const grown = roles.map((each) => ({ ...each, count: { ...each.count, active: each.count.active + more } }));
        const { moves } = planFor(grown, facts, before);
        expect(moves.filter(({ kind }) => kind === "Released" || kind === "Demoted")).toEqual([]);
      }),
    );
  });

  test("no other choice of hosts has more actives, or more members", () => {
    function most(roles, facts, room, held: string[][] = roles.map(() => [])) {
      const [first, ...rest] = facts;
      if (first === undefined) return 0;
      const choices = roles.map((each, i) => {
        const fits = suits(each, first) && !first.down && !first.cordoned && !held[i]!.includes(domain(each, first));
        if (!fits || held[i]!.length === room(each.count)) return 0;
        return 1 + most(roles, rest, room, held.with(i, [...held[i]!, domain(each, first)]));
      });
      return Math.max(most(roles, rest, room, held), ...choices);
    }
    check(
      fc.property(anyRoles, anyFleet(9), (roles, facts) => {
        const { members } = planFor(roles, facts);
        expect(members.filter((m) => m.state === "Active").length).toBe(most(roles, facts, (count) => count.active));
        expect(members.length).toBe(most(roles, facts, (count) => count.active + count.standby));
      }),
    );
  });
});
