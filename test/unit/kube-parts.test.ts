import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { ApiError } from "../../src/kube/api-error.ts";
import { mergePatch } from "../../src/kube/merge-patch.ts";
import { proxyFromEnvironment } from "../../src/kube/proxy.ts";
import { retryOnConflict } from "../../src/kube/retry.ts";
import { Store } from "../../src/kube/store.ts";
import { WorkQueue } from "../../src/kube/work-queue.ts";
import { inParallel } from "../../src/runtime/parallel.ts";
import { Throttle } from "../../src/runtime/throttle.ts";

fc.configureGlobal({ seed: 6, numRuns: 300 });
beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

describe("WorkQueue", () => {
  function queueOf(reconcile, concurrency = 2) {
    const errors: unknown[] = [];
    const queue = new WorkQueue({
      concurrency,
      reconcile,
      onError: (key, _, failures) => errors.push([key, failures]),
    });
    queue.paused = false;
    return { queue, errors };
  }

  test("works on a key once at a time, within its concurrency, and always after its last addition", async () => {
    const step = fc.oneof(fc.constantFrom("a", "b", "c", "d"), fc.nat(3), fc.boolean());
    const holds = fc.asyncProperty(fc.array(step, { size: "medium" }), async (steps) => {
      const [running, owed, faults] = [new Map(), new Set(), [] as string[]];
      let isPaused = false;
      const { queue } = queueOf((key) => {
        if (isPaused || running.has(key) || running.size === 2 || !owed.delete(key)) faults.push(key);
        return new Promise<void>((resolve) => running.set(key, resolve)).then(() => running.delete(key));
      });
      for (const each of [...steps, false, ...Array(8).fill(0)]) {
        if (typeof each === "boolean") queue.paused = isPaused = each;
        else if (typeof each === "number") [...running.values()][each]?.();
        else queue.add(owed.add(each) && each);
        await turn();
      }
      expect({ faults, owed: [...owed], depth: queue.depth }).toEqual({ faults: [], owed: [], depth: 0 });
    });
    await fc.assert(holds, { numRuns: 100 });
  });

  test("retries a failure ever more slowly, up to 5 s, and stops after a success", async () => {
    const times: number[] = [];
    const { queue, errors } = queueOf(async () => {
      if (times.push(performance.now()) < 14) throw new Error("no");
    });
    queue.add("a");
    await vi.advanceTimersByTimeAsync(600_000);
    const waits = times.slice(1).map((time, index) => time - times[index]!);
    expect([times.length, errors.at(-1)]).toEqual([14, ["a", 13]]);
    expect(waits[0]).toBeLessThanOrEqual(10);
    expect(waits.at(-1)).toSatisfy((ms: number) => ms >= 2500 && ms <= 5000);
  });

  test("waits out Retry-After, and reports a conflict only once it has kept coming", async () => {
    const reconcile = vi
      .fn()
      .mockRejectedValueOnce(new ApiError(429, "", 8))
      .mockRejectedValue(new ApiError(409, ""));
    const { queue, errors } = queueOf(reconcile);
    queue.add("a");
    await vi.advanceTimersByTimeAsync(7999);
    expect(reconcile).toHaveBeenCalledTimes(1);
    await vi.advanceTimersByTimeAsync(60_000);
    expect(errors.slice(0, 2)).toEqual([
      ["a", 1],
      ["a", 16],
    ]);
  });

  test("keeps the earliest delay of a key, and none of a forgotten one", async () => {
    const seen: unknown[] = [];
    const began = performance.now();
    const { queue } = queueOf(async (key) => seen.push([key, performance.now() - began]));
    for (const ms of [300, 100, 200]) queue.addAfter("a", ms);
    queue.addAfter("b", 100);
    queue.forget("b");
    queue.addAfter("in a year", 365 * 86_400_000);
    await vi.advanceTimersByTimeAsync(1000);
    expect(seen).toEqual([["a", 100]]);
  });
});

test("a Store's index always finds what a scan would, and its listeners hear of each change", () => {
  const terms = fc.array(fc.constantFrom("x", "y", "z"), { maxLength: 3 });
  const holds = fc.property(fc.array(fc.tuple(fc.constantFrom("a", "b", "c"), fc.option(terms))), (steps) => {
    const store = new Store<any, "terms">({ terms: (object) => object.terms });
    const heard = new Map();
    store.onChange((before, after) => {
      const { name } = (after ?? before).metadata;
      expect(before).toBe(heard.get(name));
      heard.set(name, after);
    });
    for (const [name, given] of steps) {
      store.set(name, given ? { metadata: { name }, terms: given } : undefined);
      expect(heard.get(name)).toBe(store.get(name));
      for (const term of ["x", "y", "z"]) {
        const scanned = [...store.values()].filter((object) => object.terms.includes(term));
        expect(new Set(store.find("terms", term))).toEqual(new Set(scanned));
      }
    }
  });
  fc.assert(holds);
});

test("a Throttle passes a burst and then one for each interval, key by key, however many keys come", () => {
  const throttle = new Throttle({ burst: 3, everyMs: 100 });
  const passes = (key) => Array.from({ length: 10 }).filter(() => throttle.take(key)).length;
  expect([passes("a"), passes("b"), throttle.waitMs("a")]).toEqual([3, 3, 100]);
  for (let key = 0; key < 5000; key++) throttle.take(`${key}`);
  vi.advanceTimersByTime(250);
  expect([passes("a"), throttle.waitMs("a")]).toEqual([2, 50]);
  vi.advanceTimersByTime(60_000);
  expect(passes("a")).toBe(3);
});

test.each([
  [409, 10],
  [403, 1],
])("a write that keeps failing with %d is tried %d times", async (status, attempts) => {
  const attempt = vi.fn().mockRejectedValue(new ApiError(status, ""));
  await Promise.all([expect(retryOnConflict(attempt)).rejects.toMatchObject({ status }), vi.runAllTimersAsync()]);
  expect(attempt).toHaveBeenCalledTimes(attempts);
});

test("inParallel starts nothing after a failure, and throws it once the calls under way have ended", async () => {
  const steps: string[] = [];
  const work = async (item) => {
    if (item === "bad") throw new Error("failure");
    await new Promise((resolve) => setTimeout(resolve, 100));
    steps.push(item);
  };
  void inParallel(["slow", "bad", "late"], work, 2).catch(({ message }) => steps.push(message));
  await vi.advanceTimersByTimeAsync(1000);
  expect(steps).toEqual(["slow", "failure"]);
});

test("a merge patch leads from one object to the other, and there is none between equals", () => {
  const keys = fc.constantFrom("a", "b", "c", "constructor");
  const { object } = fc.letrec<any>((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, 1, "", false),
      fc.array(fc.nat(1), { maxLength: 2 }),
      tie("object"),
    ),
    object: fc.dictionary(keys, tie("value"), { noNullPrototype: true }),
  }));
  const isObject = (value) => typeof value === "object" && !Array.isArray(value);
  // RFC 7386, section 2.
  function apply(target, patch) {
    if (!isObject(patch)) return patch;
    const result = new Map(Object.entries(isObject(target) ? target : {}));
    for (const [key, value] of Object.entries(patch)) {
      if (value === null) result.delete(key);
      else result.set(key, apply(result.get(key), value));
    }
    return Object.fromEntries(result);
  }
  const holds = fc.property(object!, object!, (before, after) => {
    expect(apply(before, mergePatch(before, after) ?? {})).toEqual(after);
    expect(mergePatch(before, { ...structuredClone(before), unset: undefined })).toBeUndefined();
  });
  fc.assert(holds);
});

test.each([
  ["2", 2000, 2500],
  ["0", 0, 0],
  ["86400", 30_000, 37_500],
])("Retry-After: %s waits from %d to %d ms", (header, least, most) => {
  expect(ApiError.fromResponse(429, "", header).retryAfterMs).toSatisfy((ms: number) => ms >= least && ms <= most);
});

test.each([undefined, "-1", "soon"])("Retry-After: %s is no instruction", (header) => {
  expect(ApiError.fromResponse(503, "<html>", header).retryAfterMs).toBeUndefined();
});

test.each([
  ["api.lab.example.test:6443", "", true],
  ["api.lab.example.test:6443", "*", false],
  ["api.lab.example.test:6443", "other.test, Example.Test", false],
  ["api.lab.example.test:6443", ".example.test", false],
  ["api.lab.example.test:6443", "*.example.test", false],
  ["api.lab.example.test:6443", "ample.test", true],
  ["api.lab.example.test:6443", "example.test:443", true],
  ["api.lab.example.test", "example.test:443", false],
  ["example.test", ".example.test", true],
  ["192.0.2.5:6443", "192.0.2.0/24", false],
  ["192.0.2.5:6443", "192.0.3.0/24,192.0.2.0/99,2.5,::/0", true],
  ["[2001:db8::5]:6443", "2001:db8::/64", false],
  ["[2001:db8::5]:6443", "[2001:DB8:0::5]:6443", false],
  ["127.0.0.1:6443", "", false],
])("%s with NO_PROXY=%s goes through the proxy: %s", (server, NO_PROXY, isProxied) => {
  const proxy = proxyFromEnvironment(`https://${server}`, { https_proxy: "proxy.test:3128", NO_PROXY });
  expect(proxy).toBe(isProxied ? "http://proxy.test:3128" : undefined);
});
