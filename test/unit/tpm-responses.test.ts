/** Whatever a TPM sends back, the agent gets a well-formed result or a TpmError that names the command. */
import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Commands } from "../../agent/tpm/commands.ts";
import { EndorsementKey } from "../../agent/tpm/endorsement-key.ts";
import { isWhole, MAX_RESPONSE_BYTES, parseResponse, TpmError } from "../../agent/tpm/response.ts";
import { hex, isModulus, sized } from "../../src/pki/tpm-binding.ts";

fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 6), numRuns: Number(process.env.FUZZ_RUNS ?? 1000) });

const uint32 = (value: number) => hex(value.toString(16).padStart(8, "0"));
const response = (tag: string, code: number, ...body: Buffer[]) =>
  Buffer.concat([hex(tag), uint32(10 + Buffer.concat(body).length), uint32(code), ...body]);
const plain = (...body: Buffer[]) => response("8001", 0, ...body);
const authorised = (handle: string, parameters: Buffer) =>
  response("8002", 0, hex(handle), uint32(parameters.length), parameters, hex("0000 01 0000"));

const POLICY = "837197674484b3f81a90cc8d46a5d724fd52d76e06520b64f2a1da1b331469aa";
const AREA = Buffer.concat([
  hex(`0001000b000300b2 0020${POLICY} 0006008000430010080000000000`),
  sized(Buffer.alloc(256, 0xc3)),
]);
const SECRET = Buffer.alloc(32, 7);
const FINGERPRINT = `SHA256:${createHash("sha256").digest("base64").slice(0, 43)}`;

/** What a working TPM with no stored key answers, by the command's code. */
const GOOD = {
  0x173: response("8001", 0x18b),
  0x131: authorised("80000000", sized(AREA)),
  0x176: plain(hex("03000000"), sized(Buffer.alloc(16))),
  0x151: authorised("", hex("0000 8023 40000007 0000")),
  0x167: plain(hex("80000001"), sized(Buffer.alloc(34))),
  0x147: authorised("", sized(SECRET)),
  0x169: plain(sized(hex("01c00002 000b 62072001 0000 0300"))),
  0x14e: authorised("", sized(Buffer.alloc(384, 0x30))),
  0x165: plain(),
};

/** Does all that the agent ever does with a TPM. */
async function useTpm(answer: (good: Buffer, turn: number) => Buffer) {
  let turn = 0;
  const exchange = async (command: Buffer) => answer(GOOD[command.readUInt32BE(6)], turn++);
  const key = await EndorsementKey.load(new Commands({ exchange, close: async () => undefined }));
  const secret = await key.open({ blob: Buffer.alloc(68), seed: Buffer.alloc(256) }, FINGERPRINT);
  await key.certificate();
  await key.unload();
  return { key, secret, turns: turn };
}

const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));

test("random bytes are refused with a TpmError, or hold what they say", () => {
  const framed = fc.tuple(fc.constantFrom("8001", "8002", "00c4"), bytes).map(([tag, body]) => response(tag, 0, body));
  let parsed = 0;
  fc.assert(
    fc.property(fc.oneof(bytes, framed), fc.boolean(), (received, hasHandle) => {
      try {
        const { handle, parameters } = parseResponse(received, hasHandle);
        parsed++;
        expect(handle).toHaveLength(hasHandle ? 4 : 0);
        expect(received.includes(parameters.rest)).toBe(true);
      } catch (error) {
        expect(error).toBeInstanceOf(TpmError);
      }
    }),
  );
  expect(parsed).toBeGreaterThan(50);
});

test("a response is waited for until it is whole, and never past the kernel's limit", () => {
  const good = GOOD[0x131];
  for (let length = 0; length <= good.length; length++) {
    expect(isWhole(good.subarray(0, length))).toBe(length === good.length);
  }
  fc.assert(fc.property(bytes, (head) => isWhole(Buffer.concat([head, Buffer.alloc(MAX_RESPONSE_BYTES)]))));
});

test("one damaged response among good ones gives a usable key, or an error that names the command", async () => {
  const { turns, secret } = await useTpm((good) => good);
  expect(secret).toEqual(SECRET);
  const outcomes = { used: 0, refused: 0 };
  const damage = fc.record({ at: fc.oneof(fc.nat(24), fc.nat()), cut: fc.nat(300), put: bytes, resize: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(fc.nat(turns - 1), damage, async (target, { at, cut, put, resize }) => {
      const spoil = (good: Buffer) => {
        const start = at % (good.length + 1);
        const spoilt = Buffer.concat([good.subarray(0, start), put, good.subarray(start + cut)]);
        if (resize && spoilt.length >= 6) spoilt.writeUInt32BE(spoilt.length, 2);
        return spoilt;
      };
      const result = await useTpm((good, turn) => (turn === target ? spoil(good) : good)).catch((error) => error);
      outcomes[result instanceof Error ? "refused" : "used"]++;
      if (!(result instanceof Error)) {
        expect(isModulus(result.key.modulus)).toBe(true);
        return;
      }
      expect(result).toBeInstanceOf(TpmError);
      expect(result.message).toMatch(/^\w+ (failed: (the response|code|this is)|gave another)[ -~]+$/);
    }),
  );
  expect(Math.min(outcomes.used, outcomes.refused)).toBeGreaterThan(100);
});

test.each([0x902, 0x903, 0x908, 0x90a, 0x922])("a command that gets code %i is sent again", async (code) => {
  const { secret } = await useTpm((good, turn) => (turn === 1 || turn === 2 ? response("8001", code) : good));
  expect(secret).toEqual(SECRET);
});
