import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkOf, refusalStands, scheduleChecks } from "../../src/pools/fencing/bmc-checks.ts";
import { whyEnded, withoutFenceTaint } from "../../src/pools/fencing/fence-record.ts";
import { nextFence } from "../../src/pools/fencing/next-fence.ts";
import { candidateOf } from "../../src/pools/schedule/candidate.ts";
import { planPool } from "../../src/pools/schedule/schedule.ts";
import type { Json } from "../lab/cluster/client.ts";

const MINUTE = 60_000;
const at = (minutes: number) => new Date(Date.parse("2030-01-01T12:00:00Z") + minutes * MINUTE);
const SINCE = "2030-01-01T11:00:00Z";
const TAINT = { key: "node.kubernetes.io/out-of-service", value: "nodeshutdown", effect: "NoExecute" };
const DOWN = { down: true };
const TAINTED = { down: true, taints: [TAINT] };

function nodeOf(name, { down, taints, uid = `uid-${name}`, labels, gone }: Json = {}) {
  const conditions = [{ type: "Ready", status: down ? "Unknown" : "True", lastTransitionTime: SINCE }];
  return gone ? undefined : { metadata: { name, uid, labels }, spec: { taints }, status: { conditions } };
}

/** `members` has the actives in capitals. `changes` are by host, and may name hosts that are no members. */
function review(
  members: string,
  changes: Json,
  { fencing = "PowerOff", spec, status, others = [], spare = 5, first }: Json = {},
) {
  const names = [...new Set([...members.toLowerCase().split(" "), ...Object.keys(changes)])];
  const list = members.split(" ").map((name) => {
    const host = name.toLowerCase();
    return { host, role: "web", state: name === host ? "Standby" : "Active", nodeUID: `uid-${host}` };
  });
  Object.assign(list[0], first);
  const active = list.filter(({ state }) => state === "Active").length;
  const roles = [{ name: "web", selector: {}, count: { active, standby: list.length - active } }];
  const pool = { metadata: { name: "p" }, spec: { roles, fencing, ...spec }, status: { members: list, ...status } };
  const hosts = names.map((name) =>
    candidateOf(
      { metadata: { name }, spec: changes[name]?.spec, status: { phase: "Joined" } },
      nodeOf(name, changes[name]),
    ),
  );
  const nodes = [...names.flatMap((name) => nodeOf(name, changes[name]) ?? []), ...Array(spare).fill(nodeOf("master"))];
  const inputs = {
    pool,
    members: list,
    hosts,
    taken: new Set(),
    delays: { afterMs: MINUTE, afterUpdateMs: MINUTE },
    now: at(0),
  };
  const plan = planPool(inputs);
  const { target, awaited } = nextFence({ ...inputs, unfenced: plan.unfenced, pools: [...others, pool], nodes });
  const shown = plan.members.map(({ host, state }) => (state === "Active" ? host.toUpperCase() : host)).join(" ");
  return { shown, target, reason: awaited?.reason, message: awaited?.message, plan };
}

const fences = (step, ...hosts) => ({ fences: hosts.map((host) => ({ host, step, since: SINCE })) });

describe.each(["External", "PowerOff"])("with fencing %s", (fencing) => {
  const shown = (members, changes, more = {}) => review(members, changes, { fencing, ...more }).shown;

  test("an overdue active member stays until its own NotReady Node has the taint", () => {
    expect(review("A B c", { a: DOWN }, { fencing })).toMatchObject({ shown: "A B c", reason: "AwaitingFence" });
    expect(shown("A B c", { a: TAINTED })).toBe("B C");
    expect(shown("A B c", { a: { ...TAINTED, uid: "registered-with-it" } })).toBe("A B c");
    expect(shown("A B c", { a: { taints: [TAINT] } })).toBe("A B c");
    expect(shown("A B c", { a: { gone: true } }, { first: { downSince: SINCE } })).toBe("A B c");
  });

  test("a blocked member and an overdue standby leave unfenced", () => {
    expect(review("A B c", { a: { ...DOWN, spec: { blocked: true } } }, { fencing })).toMatchObject({
      shown: "B C",
      target: undefined,
    });
    expect(review("A B c", { c: DOWN, d: {} }, { fencing })).toMatchObject({ shown: "A B d", target: undefined });
  });

  test("a Node with the taint is neither taken nor promoted", () => {
    expect(shown("A B c", { a: TAINTED, c: { taints: [TAINT] }, d: { taints: [TAINT] }, e: {} })).toBe("B E");
  });

  test("a member's Node is remembered while it is up, or first seen without the taint", () => {
    const uidOfA = (a, nodeUID) => {
      const { plan } = review("A B c", { a }, { fencing, first: { nodeUID } });
      return plan.members[0].nodeUID;
    };
    expect(uidOfA({ uid: "new" }, "old")).toBe("new");
    expect(uidOfA({ ...DOWN, uid: "new" }, "old")).toBe("old");
    expect(uidOfA({ ...DOWN, uid: "new" }, undefined)).toBe("new");
    expect(uidOfA({ ...TAINTED, uid: "new" }, undefined)).toBeUndefined();
  });
});

test("only PowerOff switches anything off, and None fails over at once", () => {
  expect(review("A B c", { a: DOWN }).target).toBe("a");
  expect(review("A B c", { a: DOWN }, { fencing: "External" }).target).toBeUndefined();
  expect(review("A B c", { a: DOWN }, { fencing: "None" })).toMatchObject({ shown: "B C", target: undefined });
});

describe("PowerOff", () => {
  test.each([
    ["a master by its Host", "A B c", { a: { ...DOWN, spec: { role: "ControlPlane" } } }, {}, undefined],
    [
      "a master by its Node",
      "A B c",
      { a: { ...DOWN, labels: { "node-role.kubernetes.io/master": "" } } },
      {},
      undefined,
    ],
    ["a bastion", "A B c", { a: { ...DOWN, spec: { role: "Bastion" } } }, {}, undefined],
    ["a host outside the pool", "A B c", { d: DOWN }, {}, undefined],
    ["a Node that is Ready again", "A B c", {}, { status: fences("Switching", "a") }, undefined],
    ["while failover is paused", "A B c", { a: DOWN, b: DOWN }, {}, undefined],
    ["when nobody can take over", "A B", { a: DOWN }, {}, undefined],
    ["with half of the cluster NotReady", "A b", { a: DOWN }, { spare: 0 }, "FenceHeld"],
    ["past maxFenced", "A B c", { a: DOWN }, { status: fences("Off", "released") }, "FenceHeld"],
    [
      "through a faulty BMC",
      "A B c",
      { a: DOWN },
      { status: { bmcChecks: [{ host: "a", fault: "BmcUnreachable" }] } },
      "FenceFailed",
    ],
  ])("never fences %s", (_, members, changes, more, reason) => {
    expect(review(members, changes, more)).toMatchObject({ target: undefined, reason });
  });

  test("fences one host in the cluster at a time", () => {
    const members = [{ host: "x", state: "Active" }];
    const other = (step) => ({ spec: { fencing: "PowerOff" }, status: { members, ...fences(step, "x") } });
    expect(review("A B c", { a: DOWN }, { others: [other("Switching")] }).message).toMatch("fence of x is under way");
    expect(review("A B c", { a: DOWN }, { others: [other("Off")] }).target).toBe("a");
    const two = (status) => review("A B C d e", { a: DOWN, b: DOWN }, { spec: { maxFenced: 2 }, status });
    expect(two(fences("Switching", "b")).target).toBe("b");
    expect(two(fences("Off", "released")).target).toBe("a");
  });

  test("passes over a member whose BMC is faulty, and one that no host could replace", () => {
    const status = { bmcChecks: [{ host: "b", fault: "NoBmc" }] };
    expect(review("A B C d", { a: DOWN, b: DOWN }).target).toBe("b");
    expect(review("A B C d", { a: DOWN, b: DOWN }, { status }).target).toBe("a");
  });

  test("takes a record of Off for a fence only with the taint, or with no Node", () => {
    const off = (a) => review("A B c", { a }, { status: fences("Off", "a"), first: { downSince: SINCE } });
    expect(off(DOWN)).toMatchObject({ shown: "A B c", target: "a" });
    expect(off({ gone: true }).shown).toBe("B C");
    expect(off({ ...TAINTED, uid: "other" }).shown).toBe("B C");
  });

  test("picks only a host that is down and active, and whose place is then filled", () => {
    const state = fc.constantFrom(
      {},
      {},
      DOWN,
      TAINTED,
      { taints: [TAINT] },
      { ...DOWN, spec: { role: "ControlPlane" } },
    );
    const states = fc.record(Object.fromEntries("abcdef".split("").map((name) => [name, state])));
    fc.assert(
      fc.property(states, (changes) => {
        const { target, shown } = review("A B C d e", changes);
        fc.pre(target !== undefined);
        expect([changes[target], shown.includes(target.toUpperCase())]).toEqual([DOWN, true]);
        const after = review("A B C d e", { ...changes, [target]: TAINTED }).shown;
        expect([after.includes(target.toUpperCase()), after.match(/[A-Z]/g).length]).toEqual([false, 3]);
      }),
    );
  });

  test("counts a host as fenced until it is Ready, replaced or removed, and takes off only its own taint", () => {
    const host = { metadata: { name: "a" } };
    const replaced = { ...host, spec: { replacement: { id: "1" } } };
    expect(whyEnded({ host }, nodeOf("a", TAINTED))).toBeUndefined();
    expect(whyEnded({ host: undefined }, nodeOf("a", TAINTED))).toBeUndefined();
    expect(whyEnded({ host }, undefined)).toBeUndefined();
    expect(whyEnded({ host }, nodeOf("a"))).toMatch("Ready");
    expect(whyEnded({ host: replaced }, undefined)).toMatch("replaced");
    expect(whyEnded({ host: undefined }, undefined)).toMatch("removed");
    const without = (timeAdded) =>
      withoutFenceTaint(nodeOf("a", { taints: [{ ...TAINT, timeAdded }] }), { since: SINCE });
    expect([without(SINCE), without(undefined), without(at(0).toISOString())]).toEqual([[], undefined, undefined]);
  });
});

describe("a member's BMC", () => {
  const attempt = { host: "a", bmc: { address: "b" }, secretVersion: "1" };

  test("that refused a login is left alone until the Secret or spec.bmc changes, or for 15 minutes", () => {
    const refused = checkOf(attempt, "LoginRefused", at(0));
    expect(refusalStands(refused, attempt, at(15))).toBe(true);
    expect(refusalStands(refused, attempt, at(15.1))).toBe(false);
    expect(refusalStands(refused, { ...attempt, secretVersion: "2" }, at(0))).toBe(false);
    expect(refusalStands(refused, { ...attempt, bmc: { address: "c" } }, at(0))).toBe(false);
  });

  test("is read daily, at once when it changes, sooner after a fault, and only in a PowerOff pool", () => {
    function next({ fault, downSince, bmc = attempt.bmc, fencing = "PowerOff" }: Json) {
      const status = { members: [{ host: "a", downSince }], bmcChecks: [checkOf(attempt, fault, at(0))] };
      const { due, nextAt } = scheduleChecks(
        { pool: { spec: { fencing }, status }, bmcOf: () => bmc, lookedAt: new Map() },
        at(0),
      );
      return due.length > 0 ? "now" : nextAt && (nextAt - at(0).getTime()) / MINUTE;
    }
    expect(next({})).toBe(24 * 60);
    expect(next({ bmc: { address: "c" } })).toBe("now");
    expect(next({ fault: "BmcUnreachable" })).toBe(15);
    expect(next({ fault: "BmcUnreachable", downSince: SINCE })).toBe(0.5);
    expect(next({ bmc: { address: "c" }, fencing: "External" })).toBeUndefined();
  });
});
