/** The guards of `rollcall ui` that need no cluster. Those that do are in test/integration/web. */
import * as v from "valibot";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Plans } from "../../src/web/live/plans.ts";
import { readJson } from "../../src/web/server/exchange.ts";
import { startServer } from "../../src/web/server/server.ts";
import { claimView } from "../../src/web/view/claims.ts";
import { rowView } from "../../src/web/view/rows.ts";

afterEach(() => void vi.useRealTimers());
const later = (ms) => vi.setSystemTime(Date.now() + ms);

async function serve() {
  const assets = new Map([["/", { type: "text/html", bytes: Buffer.from("page") }]]);
  const server = await startServer({ port: 0, assets, routes: new Map() });
  onTestFinished(() => server.close());
  return server;
}

const leadsTo = async (link) => (await fetch(link, { redirect: "manual" })).headers.get("location");

test("each run has a long token of its own", async () => {
  const tokens = [await serve(), await serve()].map(({ url }) => new URL(url).searchParams.get("token"));
  expect(tokens[0]).toMatch(/^[\w-]{32}$/);
  expect(tokens[0]).not.toBe(tokens[1]);
});

test("the browser's link gives the token only for its own code", async () => {
  const server = await serve();
  const bare = new URL("/launch", server.url).href;
  expect(await leadsTo(bare)).toBe("/");
  const link = server.launchUrl();
  for (const wrong of [bare, `${bare}?code=${"A".repeat(32)}`]) expect(await leadsTo(wrong)).toBe("/");
  expect(await leadsTo(link)).toBe(`/${new URL(server.url).search}`);
});

test("the browser's link ends after a minute", async () => {
  const link = (await serve()).launchUrl();
  later(61_000);
  expect(await leadsTo(link)).toBe("/");
});

test("no answer is cached, sniffed or shared with another site, and the token is never a referrer", async () => {
  const { url } = await serve();
  for (const path of ["/", "/launch", "/api/live"]) {
    const { headers } = await fetch(new URL(path, url), { redirect: "manual" });
    expect(Object.fromEntries(headers), path).toMatchObject({
      "cache-control": "no-store",
      "content-security-policy": expect.stringContaining("base-uri 'none'; form-action 'none'"),
      "cross-origin-opener-policy": "same-origin",
      "cross-origin-resource-policy": "same-origin",
      "referrer-policy": "no-referrer",
      "x-content-type-options": "nosniff",
    });
  }
});

test.each([
  [undefined, /does not give its length/],
  [String(5 * 2 ** 20), /larger than 4 MiB/],
])("a body whose length is %s is refused unread", async (length, cause) => {
  const request = { headers: { "content-length": length }, toArray: async () => [Buffer.from("{}")] };
  await expect(readJson(request, v.unknown())).rejects.toThrow(cause);
});

test("a plan ends after 15 minutes", async () => {
  const plans = new Plans();
  const [first, second] = [1, 2].map((n) => plans.show({ carryOut: async () => n }).id);
  later(14 * 60_000);
  expect(await plans.carryOut(first)).toBe(1);
  later(2 * 60_000);
  await expect(plans.carryOut(second)).rejects.toThrow(/too old/);
});

describe("only somebody who may act is sent the proofs", () => {
  const listed = { serial: "CZ0001", uuid: "4c4c4544-0031-3010-8030-b1c04f303031", mac: "3c:ec:ef:00:00:01" };
  const claimed = { serial: "CZ0002", uuid: "4c4c4544-0031-3010-8030-b1c04f303032", macs: ["3c:ec:ef:00:00:02"] };
  const host = { metadata: { name: "w1" }, spec: { match: listed }, status: { macs: ["3c:ec:ef:00:00:03"] } };
  const proofsIn = (view) => new Set(JSON.stringify(view).match(/CZ\d+|4c4c[\w-]+|3c:ec[\w:]+/g)).size;

  test("in a row", () => {
    const row = { name: "w1", state: "Listed", host, message: Object.values(listed).join(" ") };
    const troubles = new Proxy({}, { get: () => new Set() });
    expect([true, false].map((seesProofs) => proofsIn(rowView(row, { troubles, seesProofs })))).toEqual([4, 0]);
  });

  test("among those who ask for a name", () => {
    const message = [...Object.values(listed), ...Object.values(claimed)].join(" ");
    const target = { name: "w1", host, asking: [{ hardware: claimed, refusal: { reason: "NotListed", message } }] };
    expect([true, false].map((seesProofs) => proofsIn(claimView(target, seesProofs)))).toEqual([6, 0]);
  });
});
