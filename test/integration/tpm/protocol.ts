import { randomBytes } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { Commands } from "../../../agent/tpm/commands.ts";
import { openDevice } from "../../../agent/tpm/device.ts";
import { EndorsementKey } from "../../../agent/tpm/endorsement-key.ts";
import { generateKey } from "../../../src/pki/keys.ts";
import { REQUESTS } from "../../lab/cluster/paths.ts";
import { answerTo, bootstrapClient, signed } from "../../lab/hosts/applicant.ts";
import { eventually } from "../../lab/support/eventually.ts";
import type { TpmSite } from "./site.ts";

const [ACTIVATE_CREDENTIAL, RETRY] = [0x147, 0x922];

export function protocolTests(site: TpmSite) {
  let bootstrap, ek: EndorsementKey;
  beforeAll(async () => {
    bootstrap = await bootstrapClient(site.lab);
    ek = await listedKey("t1");
  });

  async function listedKey(name: string): Promise<EndorsementKey> {
    const device = (await openDevice((await site.tpm()).device))!;
    site.lab.onStop(() => device.close());
    const key = await EndorsementKey.load(new Commands(device));
    await site.lab.list(name, { match: { tpm: key.id } });
    await site.lab.phase(name, "Listed");
    return key;
  }

  async function ask(claims) {
    const request = await signed({ nodeName: "t1", ek: ek.modulus, ...claims }, bootstrap);
    const status = await answerTo(bootstrap, request.object);
    return { ...request, status, reason: status.conditions[0].reason };
  }

  async function open({ status: { challenge } }, fingerprint, key = ek) {
    const [blob, seed] = [challenge.blob, challenge.seed].map((text) => Buffer.from(text, "base64url"));
    return { secret: await key.open({ blob: blob!, seed: seed! }, fingerprint), expires: challenge.expires };
  }

  test("is the same for a listed name as for any other, and is no refusal", async () => {
    const [listed, unlisted] = await Promise.all([ask({}), ask({ nodeName: "nobody" })]);
    expect(Object.keys(listed.status)).toEqual(Object.keys(unlisted.status));
    const condition = { status: "Unknown", reason: "TPMChallenge", message: listed.status.conditions[0].message };
    for (const { status } of [listed, unlisted]) expect(status.conditions).toMatchObject([condition]);
    expect(await site.cli("hosts")).not.toMatch(/nobody|TPMChallenge/);
    expect(await site.lab.events("nobody")).toEqual([]);
    expect(site.lab.controller.process.stderr).not.toContain("TPMChallenge");
  });

  test("admits nobody by a wrong, relayed or replayed answer", async () => {
    const [key, otherKey] = [generateKey(), generateKey()];
    const [first, other] = await Promise.all([ask({ key }), ask({ key: otherKey })]);
    const opened = await open(first, first.fingerprint);
    // The real host's TPM is handed the challenge that another key got.
    await expect(open(other, first.fingerprint)).rejects.toThrow(/code 1DF/);
    for (const claims of [
      { key, opened: { ...opened, secret: randomBytes(32) } },
      { key, opened: { ...opened, expires: "2099-01-01T00:00:00Z" } },
      { key: otherKey, opened },
    ]) {
      const { status, reason } = await ask(claims);
      expect([reason, status.tpm, status.sealedToken]).toEqual(["TPMChallenge", undefined, undefined]);
    }
    expect((await site.status("t1")).keyFingerprint).toBeUndefined();

    const right = await ask({ key, opened });
    expect([right.reason, right.status.tpm]).toEqual(["TPM", ek.id]);
    const renamed = { ...right.object, metadata: { ...right.object.metadata, name: "1".repeat(32) } };
    expect((await answerTo(bootstrap, renamed)).conditions[0].reason).toBe("InvalidRequest");
    // Nothing wrote the first challenge again.
    expect((await bootstrap.get(`${REQUESTS}/${first.object.metadata.name}`)).status).toEqual(first.status);
  });

  test("lets a host rejoin five times in a row, and the sixth refusal stays", async () => {
    await site.configure({ rejoin: "SameTPM" });
    const own = await listedKey("t3");
    async function askWithNewKey() {
      const claims = { nodeName: "t3", ek: own.modulus, key: generateKey() };
      const challenged = await ask(claims);
      const opened = await open(challenged, challenged.fingerprint, own);
      // As an agent does, it files again if the controller deletes its request.
      return eventually(() => ask({ ...claims, opened }));
    }
    for (let boots = 0; boots < 6; boots++) expect((await askWithNewKey()).reason).toBe("TPM");
    const { object, status } = await askWithNewKey();
    expect(status.conditions[0].message).toMatch(/rejoined too often/);
    // If it were deleted, its agent would file without end. The controller has looked at it again by the next answer.
    await askWithNewKey();
    expect((await bootstrap.get(`${REQUESTS}/${object.metadata.name}`))?.status).toEqual(status);
  });

  test("is given anew to a host whose answer reaches another leader", async () => {
    const { lab } = site;
    let [activations, isHeld] = [0, true];
    const fault = (command) => (command === ACTIVATE_CREDENTIAL && ++activations && isHeld ? RETRY : undefined);
    const { host, tpm } = await site.listed("t2", { fault });
    const agent = host.agent("once");
    await eventually(() => expect(activations).toBeGreaterThan(0));
    await lab.controller.process.stop();
    [activations, isHeld] = [0, false];
    await lab.startController();
    expect((await agent.exited).exitCode).toBe(0);
    expect([activations, (await site.status("t2")).tpm]).toEqual([2, await tpm.id()]);
  });

  test.each([
    ["zero", () => Buffer.alloc(256)],
    ["even", () => Buffer.concat([ek.modulus.subarray(0, 255), Buffer.of(2)])],
    ["short", () => ek.modulus.subarray(128)],
  ])("is not made for a modulus that is %s", async (_, modulus) => {
    const { status } = await ask({ ek: modulus() });
    expect(status.conditions).toMatchObject([{ reason: "InvalidRequest", message: expect.stringContaining("tpm.ek") }]);
  });
}
