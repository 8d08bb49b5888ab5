import fc from "fast-check";
import { expect, test } from "vitest";
import { countsOver, ticksUpTo } from "../../src/web/page/data/progress.ts";
import { grouped, matching, sorted } from "../../src/web/page/data/selection.ts";
import { updated } from "../../src/web/page/data/update.ts";
import { askingRows } from "../../src/web/view/asking-rows.ts";
import { changesBetween } from "../../src/web/view/changes.ts";
import { concernsOf } from "../../src/web/view/concerns.ts";
import { factsOf } from "../../src/web/view/host-facts.ts";
import { withholding } from "../../src/web/view/withhold.ts";

const row = (name, more = {}) => ({ name, state: "Joined", addresses: [], serials: [], macs: [], labels: {}, ...more });
const names = (rows) => rows.map(({ name }) => name);

test("after any run of pictures, the updates have brought the page to the last one", () => {
  const pool = ["a", "b", "c", "d"].map((name) => [row(name), row(name, { state: "Blocked" })]);
  const rows = fc.tuple(...pool.map((forms) => fc.constantFrom(undefined, ...forms))).map((all) => all.filter(Boolean));
  const sections = fc.record({
    unseen: fc.subarray(["Nodes"]),
    access: fc.option(fc.record({ user: fc.string() }), { nil: undefined }),
  });
  const pictures = fc.array(fc.record({ rows: fc.option(rows, { nil: undefined }), sections }), { minLength: 1 });
  fc.assert(
    fc.property(pictures, (all) => {
      let page = {};
      for (const [index, picture] of all.entries()) {
        page = updated(page, JSON.parse(JSON.stringify(changesBetween(all[index - 1], picture, new Date()))));
        expect(page).toEqual({ ...picture.sections, rows: picture.rows });
      }
    }),
  );
});

test("one changed host is sent alone", () => {
  const before = [row("a"), row("b")];
  const after = [before[0], row("b", { state: "Blocked" })];
  const update = changesBetween({ rows: before, sections: {} }, { rows: after, sections: {} }, new Date(0));
  expect(update).toEqual({ now: expect.any(String), sections: {}, rows: [after[1]] });
});

test("what needs a person is ranked by urgency, and a thousand of one kind are one line", () => {
  const strangers = Array.from({ length: 1000 }, (_, n) => row(`x${n}`, { state: "Unlisted", reason: "NotListed" }));
  const rows = [...strangers, row("a", { trouble: "Quiet" }), row("b", { trouble: "Contested" }), row("c")];
  const check = (name, state) => ({ name, state, message: "", problems: ["p"], count: 1 });
  const checks = [
    check("approvers", "warn"),
    check("agents", "warn"),
    check("config", "fail"),
    check("mtu", "skipped"),
  ];
  expect(concernsOf(rows, [], checks).map(({ title, hosts }) => [title, hosts.length])).toEqual([
    ["1 host has a contested identity", 1],
    ['The check "config" fails', 0],
    ["1 host has a quiet agent", 1],
    ['The check "approvers" warns', 0],
    ["1000 hosts are unlisted and ask to join", 6],
  ]);
  expect(names(askingRows(rows)).slice(0, 2)).toEqual(["b", "x0"]);
});

test("a MAC address is found in any spelling, and an IP address is never taken for one", () => {
  const rows = [row("mac", { macs: ["10:19:90:ab:cd:ef"] }), row("ip", { addresses: ["10.1.9.9"] })];
  const find = (search) => names(matching(rows, { search, states: [], labels: [], troubledOnly: false }));
  expect(["10-19-90-AB", "1019.90ab.cdef", "90abcd", " 10.1.9.9 "].map(find)).toEqual([
    ["mac"],
    ["mac"],
    ["mac"],
    ["ip"],
  ]);
});

test("groups and columns are in natural order, with the hosts that lack the value last", () => {
  const rows = [row("a", { labels: { constructor: "r10" } }), row("b"), row("c", { labels: { constructor: "r9" } })];
  expect(grouped(rows, "constructor").map(({ title }) => title)).toEqual(["r9", "r10", "Without this label"]);
  const value = ({ labels }) => Object.values(labels)[0];
  expect([false, true].map((down) => names(sorted(rows, value, down)).join(""))).toEqual(["cab", "acb"]);
});

test("the chart starts from those that came before its window, and its scale holds every count", () => {
  expect(countsOver([1, 15, 20, 99], 10, 40, 3)).toEqual([1, 3, 3, 4]);
  expect([0, 3, 168, 5000].map((count) => ticksUpTo(count).join())).toEqual([
    "0,1",
    "0,1,2,3",
    "0,50,100,150,200",
    "0,1000,2000,3000,4000,5000",
  ]);
});

test("a withheld serial is matched as text, and whole", () => {
  expect(withholding(["A.1", "A.1(B)", ""])("A.1(B), A.1 and AX1")).toBe("(withheld), (withheld) and AX1");
});

test.each(["{", "null", '{"disks":7}', '{"vendor":{}}'])("a hardware summary of %s shows as none", (text) => {
  const machine = { metadata: { name: "a", annotations: { "rollcall.internal/inventory": text } } };
  expect(factsOf({ host: undefined, machine, asking: [] }, true).hardware).toEqual([]);
});
