import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseCertificateFingerprint } from "../../src/api/bmc.ts";
import { BMC_ADDRESS, parseBmcAddress } from "../../src/net/bmc-address.ts";

describe("an address", () => {
  test.each([
    ["192.0.2.7", "redfish://192.0.2.7"],
    [" BMC7.Example.com:8443 ", "redfish://bmc7.example.com:8443"],
    ["2001:DB8::7", "redfish://[2001:db8::7]"],
    ["https://[2001:db8::7]:443/redfish/v1/", "https://[2001:db8::7]"],
    ["Redfish://b/redfish/v1/Systems", "redfish://b"],
    ["ilo5-redfish://b/redfish/v1/Systems/1/", "ilo5-redfish://b/redfish/v1/Systems/1/"],
    ["redfish-uefihttp+https://b", "redfish-uefihttp+https://b"],
    [
      "idrac-virtualmedia://b/redfish/v1/Systems/System.Embedded.1",
      "idrac-virtualmedia://b/redfish/v1/Systems/System.Embedded.1",
    ],
  ])("%s is stored as %s", (typed, text) => expect(parseBmcAddress(typed)).toMatchObject({ text }));

  test.each([
    ["redfish+http://b", /plain HTTP/],
    ["http://b", /plain HTTP/],
    ["ipmi://b", /not a Redfish address/],
    ["redfish://root:hunter2@b", /^holds a user name or a password: [\w ]+$/],
    ["192.0.2.0/24", /path other than/],
    ["redfish://b/redfish/v1/Systems/..", /path other than/],
    ["b:70000", /no valid host/],
    ["010.0.2.1", /no valid host/],
    ["192.0.2.1-20", /no valid host/],
    ["-oProxyCommand=x", /no valid host/],
    ["", /no valid host/],
  ])("%s is refused", (typed, fault) =>
    expect(parseBmcAddress(typed)).toEqual({ ok: false, fault: expect.stringMatching(fault) }),
  );

  test("that is taken has a stored form which the API server takes, and which reads the same", () => {
    const parts = [
      "redfish://",
      "https://",
      "b",
      "192.0.2.7",
      "[::1]",
      ":",
      "443",
      "/",
      "/redfish/v1/Systems/",
      "1",
      "%",
      ".",
    ];
    const typed = fc.array(fc.constantFrom(...parts), { maxLength: 6 }).map((some) => some.join(""));
    fc.assert(
      fc.property(typed, (text) => {
        const parsed = parseBmcAddress(text);
        fc.pre(parsed.ok);
        expect(parsed.text).toMatch(BMC_ADDRESS);
        expect(parseBmcAddress(parsed.text)).toEqual(parsed);
      }),
    );
  });
});

test("a fingerprint is read as openssl or a browser shows it", () => {
  const pairs = Array(32).fill("AB").join(":");
  for (const text of [`sha256 Fingerprint=${pairs}`, "ab".repeat(32), pairs.replaceAll(":", " ")]) {
    expect(parseCertificateFingerprint(text)).toBe(pairs);
  }
  expect(parseCertificateFingerprint(pairs.slice(0, 59))).toBeUndefined();
});
