import { expect, test } from "vitest";
import { reportedHardware } from "../../src/diagnosis/hardware.ts";
import { isOneSlipApart } from "../../src/diagnosis/near-miss.ts";
import { withAnswers } from "../../src/fleet/cluster-addresses.ts";
import { checkPace } from "../../src/host/claims.ts";

const hour = (hours) => new Date(Date.UTC(2030, 0, 1, hours));

test("an address is forgotten only once its name has resolved to others for a day", () => {
  const answer = (address) => [{ name: "api.c.test", address }];
  const first = withAnswers(undefined, "c.test", answer("192.0.2.1"), hour(0));
  const after = (answers, hours) => withAnswers(first, "c.test", answers, hour(hours)).addresses.map((a) => a.address);
  expect(withAnswers(first, "c.test", answer("192.0.2.1"), hour(1))).toEqual(first);
  expect(after([], 1000)).toEqual(["192.0.2.1"]);
  expect(after(answer("192.0.2.2"), 23)).toEqual(["192.0.2.1", "192.0.2.2"]);
  expect(after(answer("192.0.2.2"), 25)).toEqual(["192.0.2.2"]);
});

test("new addresses count for a day, and an approval from before the last one does nothing", () => {
  const recent = [1, 2, 3, 4, 5].map((last) => ({ address: `192.0.2.${last}`, at: hour(last).toISOString() }));
  const pin = { admittedAt: hour(0).toISOString(), claims: { recent, approvedAt: hour(1).toISOString() } };
  const reason = (hours, approvedAt?) => {
    const spec = { claimApproval: approvedAt === undefined ? undefined : { at: hour(approvedAt).toISOString() } };
    const holder: any = { host: { spec }, pin, machine: {} };
    return checkPace({ internalIPs: ["192.0.2.6"], names: [] }, holder, hour(hours))?.reason;
  };
  expect([reason(24), reason(25)]).toEqual(["TooManyAddresses", undefined]);
  expect([reason(7, 0.5), reason(7, 1), reason(7, 6)]).toEqual(["TooManyAddresses", "TooManyAddresses", undefined]);
});

test("one slip is a changed, added, missing or exchanged character", () => {
  const near = ["7QX4IK3", "7QX41K", "7QXX41K3", "7XQ41K3", "8QX41K3"];
  const far = ["7QX41K3", "7QX52K3", "7QX41", "3K14XQ7", ""];
  expect([...near, ...far].filter((serial) => isOneSlipApart(serial, "7QX41K3"))).toEqual(near);
});

test("a hardware report keeps the fields that make sense", () => {
  const read = (text) =>
    reportedHardware({ metadata: { name: "w", annotations: { "rollcall.internal/inventory": text } } });
  expect(["", "null", "[1]", "{"].map(read)).toEqual([{}, {}, {}, {}]);
  expect(read('{"vendor":{"a":1},"model":"X","memoryBytes":1e999}')).toEqual({ model: "X" });
});
