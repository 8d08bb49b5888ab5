import { expect, test } from "vitest";
import { clientObstacle } from "../../src/registration/csr/stock-approver.ts";

const created = Date.parse("2030-01-01T00:00:00Z");
const at = (seconds) => new Date(created + seconds * 1000);
const addresses = [{ type: "InternalDNS", address: "w1" }];

function obstacle(csrAfterSeconds, status = {}) {
  const machine = {
    metadata: { name: "w1", creationTimestamp: at(0).toISOString() },
    status: { addresses, ...status },
  };
  const csr = { metadata: { name: "c", creationTimestamp: at(csrAfterSeconds).toISOString() } };
  return clientObstacle({ nodeName: "w1", machine, csrs: [csr], fleetSize: 1, now: at(99_999) }, csr)?.reason;
}

test("the window is open strictly between ten seconds before the Machine and two hours after, whatever the time now", () => {
  const closed = "ApproverWindowClosed";
  expect([-10, -9, 7199, 7200].map((seconds) => obstacle(seconds))).toEqual([closed, undefined, undefined, closed]);
});

test("a nodeRef blocks even when its Node is gone", () => {
  expect(obstacle(1, { nodeRef: { name: "w1" } })).toBe("ApproverNodeExists");
});
