/** Our TPM commands and challenges against swtpm, each checked against what tpm2-tools makes of the same bytes. */
import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Commands } from "../../agent/tpm/commands.ts";
import { openDevice } from "../../agent/tpm/device.ts";
import { EndorsementKey } from "../../agent/tpm/endorsement-key.ts";
import { Fields } from "../../agent/tpm/response.ts";
import { fingerprintOf, generateKey, pointOf } from "../../src/pki/keys.ts";
import { makeCredential } from "../../src/pki/make-credential.ts";
import { answerFor, boundObject, hex, sized } from "../../src/pki/tpm-binding.ts";
import { TpmChallenger } from "../../src/pki/tpm-challenger.ts";
import { TpmRoots } from "../../src/pki/tpm-roots.ts";
import { LabTpm, TPM_PROGRAMS, TpmVendor } from "../lab/hosts/tpm.ts";
import { mustRun } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const FILE_HEADER = hex("badcc0de 00000001");
const newFingerprint = () => fingerprintOf(pointOf(generateKey()));

async function withKey<T>(tpm: LabTpm, use: (key: EndorsementKey) => T | Promise<T>): Promise<T> {
  const device = (await openDevice(tpm.device))!;
  const key = await EndorsementKey.load(new Commands(device));
  try {
    return await use(key);
  } finally {
    await key.unload();
    await device.close();
  }
}

describe.skipIf(lacks(...TPM_PROGRAMS))("with swtpm", () => {
  let dir: string;
  let vendor: TpmVendor;
  let otherVendor: TpmVendor;
  const tpms = {} as Record<"bare" | "certified" | "foreign", LabTpm>;

  beforeAll(async () => {
    dir = await mkdtemp(join(tmpdir(), "rollcall-"));
    [vendor, otherVendor] = await Promise.all([TpmVendor.create(dir), TpmVendor.create(dir)]);
    [tpms.bare, tpms.certified, tpms.foreign] = await Promise.all([
      LabTpm.start(dir),
      LabTpm.start(dir, { vendor }),
      LabTpm.start(dir, { vendor: otherVendor }),
    ]);
  });
  afterAll(async () => {
    await Promise.all(Object.values(tpms).map((tpm) => tpm.stop()));
    await rm(dir, { recursive: true });
  });

  describe.each(["bare", "certified"] as const)("a %s TPM", (kind) => {
    test("has the ID that tpm2-tools finds, and opens a challenge that they made", async () => {
      const [tpm, fingerprint, secret] = [tpms[kind], newFingerprint(), randomBytes(32)];
      const id = await tpm.id();
      await writeFile(join(tpm.dir, "secret"), secret);
      await tpm.tool("readpublic", "-c", "ek.ctx", "-f", "pem", "-o", "ek.pem");
      const name = boundObject(fingerprint).name.toString("hex");
      const make = `tpm2_makecredential -T none -G rsa -u ek.pem -s secret -n ${name} -o theirs`;
      await mustRun(make.split(" "), { cwd: tpm.dir });
      const file = new Fields((await readFile(join(tpm.dir, "theirs"))).subarray(FILE_HEADER.length));
      const challenge = { blob: file.sized(), seed: file.sized() };

      await withKey(tpm, async (key) => {
        expect(key.id).toBe(id);
        expect(await key.open(challenge, fingerprint)).toEqual(secret);
        // A challenge that is relayed from a host with another key.
        await expect(key.open(challenge, newFingerprint())).rejects.toThrow("ActivateCredential failed: code 1DF");
      });
      expect(await tpm.toolKeepingObjects("getcap", "handles-transient")).toBe("");
      expect(await tpm.toolKeepingObjects("getcap", "handles-loaded-session")).toBe("");
    });

    test("opens a challenge of ours through tpm2-tools", async () => {
      const [tpm, secret] = [tpms[kind], randomBytes(32)];
      await tpm.id();
      await tpm.tool("createak", "-C", "ek.ctx", "-G", "ecc", "-c", "ak.ctx", "-n", "ak.name");
      const modulus = await withKey(tpm, (key) => key.modulus);
      const { blob, seed } = makeCredential(modulus, await readFile(join(tpm.dir, "ak.name")), secret);
      await writeFile(join(tpm.dir, "ours"), Buffer.concat([FILE_HEADER, sized(blob), sized(seed)]));

      await tpm.tool("startauthsession", "--policy-session", "-S", "session");
      await tpm.tool("policysecret", "-S", "session", "-c", "e");
      await tpm.tool("activatecredential", ..."-c ak.ctx -C ek.ctx -i ours -o opened -P session:session".split(" "));
      await tpm.tool("flushcontext", "session");
      expect(await readFile(join(tpm.dir, "opened"))).toEqual(secret);
    });
  });

  test("an answer counts for one request, one key, one TPM and one leader, for five minutes", async () => {
    const [leader, now] = [new TpmChallenger(), new Date("2030-01-01T00:00:00Z")];
    const later = (seconds: number) => new Date(now.getTime() + seconds * 1000);
    const otherModulus = await withKey(tpms.foreign, (key) => key.modulus);
    await withKey(tpms.bare, async (key) => {
      const replyKey = pointOf(generateKey());
      const asked = { name: "a", keyFingerprint: newFingerprint(), replyKey, modulus: key.modulus };
      const { blob, seed, expires } = leader.challenge(asked, now);
      const credential = { blob: Buffer.from(blob, "base64url"), seed: Buffer.from(seed, "base64url") };
      const secret = await key.open(credential, asked.keyFingerprint);
      const claim = { ...asked, expires, answer: answerFor(secret, asked) };

      expect(leader.provedId(claim, later(300))).toBe(key.id);
      expect(leader.provedId(claim, later(301))).toBeUndefined();
      expect(new TpmChallenger().provedId(claim, now)).toBeUndefined();
      for (const change of [
        { name: "b" },
        { replyKey: pointOf(generateKey()) },
        { keyFingerprint: newFingerprint() },
        { modulus: otherModulus },
        { expires: "2031-01-01T00:00:00Z" },
        { expires: undefined },
        { answer: undefined },
        { answer: secret },
        { answer: claim.answer.subarray(1) },
      ]) {
        expect(leader.provedId({ ...claim, ...change }, now), Object.keys(change)[0]).toBeUndefined();
      }
    });
  });

  test("the certificate is the one that tpm2-tools reads, and only its own vendor's whole chain certifies it", async () => {
    const read = (tpm) => withKey(tpm, async (key) => ({ modulus: key.modulus, certificate: await key.certificate() }));
    const [bare, certified, foreign] = await Promise.all([read(tpms.bare), read(tpms.certified), read(tpms.foreign)]);
    await tpms.certified.tool("nvread", "0x1c00002", "-o", "certificate");
    expect(certified.certificate).toEqual(await readFile(join(tpms.certified.dir, "certificate")));

    const { root, intermediate } = await vendor.authorities();
    const roots = new TpmRoots(`# Our vendor\n${intermediate}${root}`.replaceAll("\n", "\r\n"));
    expect(roots.problems).toEqual([]);
    expect(roots.check(certified)).toBeUndefined();
    expect(roots.check(bare)?.message).toMatch(/has no certificate/);
    expect(roots.check({ ...bare, certificate: certified.certificate })?.message).toMatch(/another key's/);
    // swtpm gives every vendor the same names, so only the signatures tell these apart.
    expect(roots.check(foreign)?.message).toMatch(/does not certify the issuer "CN=swtpm-localca"/);
    const orphan = (await otherVendor.authorities()).intermediate;
    expect(new TpmRoots(root + orphan).check(foreign)?.reason).toBe("TPMUntrusted");
    expect(new TpmRoots(root + orphan).problems).toEqual([
      "certificate 2 in tpmRoots does not chain to a root in the list",
    ]);
    for (const partial of [root, intermediate, "no PEM"]) {
      expect(new TpmRoots(partial).check(certified)?.reason).toBe("TPMUntrusted");
    }
  });

  test("a certificate that is stored with padding is read without it", async () => {
    const certificate = (await withKey(tpms.certified, (key) => key.certificate()))!;
    await writeFile(join(tpms.bare.dir, "padded"), Buffer.concat([certificate, Buffer.alloc(1600, 0xff)], 1600));
    await tpms.bare.tool("nvdefine", "0x1c00002", "-C", "o", "-s", "1600", "-a", "ownerwrite|authread|no_da");
    await tpms.bare.tool("nvwrite", "0x1c00002", "-C", "o", "-i", "padded");
    expect(await withKey(tpms.bare, (key) => key.certificate())).toEqual(certificate);
  });
});
