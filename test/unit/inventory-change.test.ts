import { expect, test } from "vitest";
import type { Host, Pin } from "../../src/api/host.ts";
import { hostChange } from "../../src/inventory/change.ts";

const pinOf = (letter: string): Pin => ({
  keyFingerprint: `SHA256:${letter.repeat(43)}`,
  admittedBy: "Serial",
  admittedAt: "2026-01-01T00:00:00Z",
});
const [OLD, NEW] = [pinOf("o"), pinOf("n")];
const metadata = { name: "w01" };
const approval = { keyFingerprint: OLD.keyFingerprint, keepNode: true, by: "admin" };
const backup: Host = { metadata, spec: { approval, blocked: true }, status: OLD };
const replacement = { id: "r2", expiresAt: "2026-02-01T00:00:00Z", by: "admin" };

test("a backup brings its decisions and its pin to a cluster that knows nothing of the host", () => {
  expect(hostChange(backup, undefined, undefined)).toEqual({
    verb: "create",
    host: { metadata, spec: backup.spec },
    pin: OLD,
    superseded: [],
  });
});

test("a Host that was created without its pin gets the pin, and no decision", () => {
  const change = hostChange(backup, { metadata, spec: {} }, undefined);
  expect(change).toMatchObject({ verb: "keep", pin: OLD, superseded: ["blocked", "approval"] });
});

test.each<[string, Partial<Host>]>([
  ["a newer pin", { status: NEW }],
  ["a replacement", { spec: { replacement } }],
  ["that key retired", { spec: { retired: [{ keyFingerprint: OLD.keyFingerprint }] } }],
])("a Host with %s does not get the backup's pin", (_, live) => {
  const change = hostChange(backup, { metadata, ...live }, undefined);
  expect(change).toMatchObject({ verb: "keep", pin: undefined });
  expect(change.superseded).toContain("pin");
});

test.each([{ pin: NEW }, { retiredKeys: [OLD.keyFingerprint] }])(
  "where the Machine remembers %j, a backup brings neither its pin nor its approval",
  (remembered) => {
    const { host, pin } = hostChange(backup, undefined, { hostUID: "gone", ...remembered });
    expect([host.spec, pin]).toEqual([{ blocked: true }, undefined]);
  },
);

test("a backup's join secret never replaces a live one", () => {
  const withSecret = (digit: string) => ({ metadata, spec: { match: { secretHash: `sha256:${digit.repeat(64)}` } } });
  expect(hostChange(withSecret("1"), withSecret("2"), undefined)).toMatchObject({
    verb: "keep",
    superseded: ["secretHash"],
  });
  expect(hostChange(withSecret("1"), { metadata }, undefined)).toMatchObject({ verb: "update", host: withSecret("1") });
});
