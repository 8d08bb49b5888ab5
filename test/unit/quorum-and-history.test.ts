import { expect, test } from "vitest";
import { leastNeededFirst } from "../../src/history/prune.ts";
import { withPin } from "../../src/host/pin.ts";
import { quorumProblem } from "../../src/host/role.ts";

function master(name, year, host?): any {
  const metadata = { name, creationTimestamp: `${year}`, labels: { "node-role.kubernetes.io/master": "" } };
  return { host, node: { metadata, status: { conditions: [{ type: "Ready", status: "True" }] } } };
}

test("a master with no listed role counts towards quorum, however it was admitted", () => {
  const rekeyed = master("m1", 2020, { metadata: { name: "m1" }, status: { admittedBy: "Approval" } });
  const [m2, m3] = [master("m2", 2020), master("m3", 2020)];
  expect(quorumProblem([rekeyed, m2, m3], [rekeyed], 3)).toBeUndefined();
  expect(quorumProblem([rekeyed, m2, m3], [rekeyed, m2], 3)).toContain("1 of 3");
});

test("a later node that labels itself a master neither shields itself nor pads the count", () => {
  const [real, liar, other] = [master("m1", 2020), master("a", 2025), master("b", 2025)];
  expect(quorumProblem([liar, real], [liar], 1)).toBeUndefined();
  expect(quorumProblem([liar, other, real], [real], 1)).toContain("0 of 1");
});

test("a user who floods the history loses those entries, and nobody else loses any", () => {
  const entry = (writer, version) => ({ name: writer, writer, host: `h${version}`, isForeign: false, version });
  const flood = Array.from({ length: 100 }, (_, n) => entry("flooder", 10 + n));
  const doomed = leastNeededFirst([entry("controller", 1), entry("admin", 2), ...flood]).slice(0, 99);
  expect(new Set(doomed.map(({ name }) => name))).toEqual(new Set(["flooder"]));
});

test("a new key is owed its own entry in the history", () => {
  const status = { keyFingerprint: "old", inHistory: true };
  const after = (keyFingerprint) => withPin(status, { keyFingerprint, admittedBy: "Approval", admittedAt: "" });
  expect([after("old").inHistory, after("new").inHistory]).toEqual([true, undefined]);
});
