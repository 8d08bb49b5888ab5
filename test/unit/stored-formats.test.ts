/** What releases have stored on hosts and in clusters. These values must never change: hosts would be locked out. */
import { createPrivateKey } from "node:crypto";
import { expect, test } from "vitest";
import { readCopy } from "../../src/host/copy.ts";
import { isSameHardware } from "../../src/host/proofs.ts";
import { joinKeyOf } from "../../src/pki/join-key.ts";
import { generateKey, hashSecret, pointOf } from "../../src/pki/keys.ts";
import { verifyRequest } from "../../src/pki/verify-request.ts";
import type { Json } from "../lab/cluster/client.ts";
import { signed } from "../lab/hosts/applicant.ts";

/** Made for this test, and no host's. */
const KEY = createPrivateKey({
  format: "jwk",
  key: {
    kty: "EC",
    x: "ImBQ2VNwwRgcswDTZYp5kWXCISF7hXpj9ywTfDzsZO0",
    y: "oEQUGrEhN9EAboxemij3rDhu2U2lLKF6xYlq-JLWATM",
    crv: "P-256",
    d: "WDEBbqzA5NprH_dNoPfP9egWwkImcHugpn5saR5usOw",
  },
});
const FINGERPRINT = "SHA256:kkhffG448tm/vDapBgkyABE4F5w1bjii9kCl8yIwqxg";

test.each([
  [
    { serial: "CZ2041ABCD", uuid: "4c4c4544-0042-3510-8054-b4c04f4e4d32" },
    "QzGAV9beChzD7RJ4bzWMAV",
    "c-FDoXIS-BcLEtKlxug3XM",
  ],
  [{ macs: ["52:54:00:ab:cd:ef"] }, "zFpUlMKf8zrbmOLZuaoWDD", "0XTFmuekcOwrtswI24GcXb"],
])("a key on %j keeps its fingerprint and its hardware digests", async (hardware, ofFirstRelease, digest) => {
  const joinKey = joinKeyOf(generateKey());
  const { object } = await signed({ nodeName: "w07", key: KEY, joinKey: pointOf(joinKey.privateKey), ...hardware });
  const { applicant } = (await verifyRequest(object, joinKey)) as Json;
  expect(applicant).toMatchObject({ keyFingerprint: FINGERPRINT, hardwareDigests: [digest] });
  expect(isSameHardware([ofFirstRelease], applicant)).toBe(true);
});

test("a join secret keeps its hash", () => {
  expect(hashSecret("open sesame")).toBe("sha256:41ef4bb0b23661e66301aac36066912dac037827b4ae63a7b1165a5aa93ed4eb");
});

test("the pin on a Machine opens whole", () => {
  const stored = {
    hostUID: "0d9c1b1e-6a57-4c0e-9f43-2f1d5f0c7a11",
    pin: {
      keyFingerprint: FINGERPRINT,
      hardwareDigests: ["QzGAV9beChzD7RJ4bzWMAV"],
      admittedBy: "Serial",
      admittedAt: "2027-01-01T00:00:00Z",
      nodeName: "w07.example.test",
      replacementID: "5b0e7c52-0c5e-4d0a-8d57-7a3a1c9e2b44",
    },
    blocked: true,
    retiredKeys: [`SHA256:${"A".repeat(43)}`],
  };
  expect(readCopy({ metadata: { annotations: { "rollcall.internal/pin": JSON.stringify(stored) } } })).toEqual(stored);
});
