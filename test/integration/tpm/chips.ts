import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { LabTpm, TpmOptions } from "../../lab/hosts/tpm.ts";
import type { TpmSite } from "./site.ts";

const [CREATE_PRIMARY, ACTIVATE_CREDENTIAL] = [0x131, 0x147];
type Preparation = (tpm: LabTpm) => Promise<unknown>;

const asItIs: Preparation = async () => undefined;
const storeKey = (algorithm: string) => (tpm: LabTpm) => tpm.tool("createek", "-G", algorithm, "-c", "0x81010001");
const failing = (command: number, code: number) => ({ fault: (given) => (given === command ? code : undefined) });

async function lockOut(tpm: LabTpm): Promise<void> {
  await tpm.tool("dictionarylockout", "--setup-parameters", "--max-tries=1", "--recovery-time=1000");
  await tpm.tool("nvdefine", "1", "-s", "1", "-a", "authread|authwrite", "-p", "right");
  await writeFile(join(tpm.dir, "byte"), "x");
  await expect(tpm.tool("nvwrite", "1", "-i", "byte", "-P", "wrong")).rejects.toThrow(/0x98e/i);
  for (const hierarchy of ["o", "l"]) await tpm.tool("changeauth", "-c", hierarchy, "password");
  expect(await tpm.tool("getcap", "properties-variable")).toMatch(/inLockout: +1/);
}

export function chipTests(site: TpmSite) {
  let hosts = 0;

  test.each<[string, Preparation]>([
    ["in lockout, with owner and lockout passwords", lockOut],
    ["with only an ECC key stored", storeKey("ecc")],
    [
      "with another RSA key stored in that place",
      async (tpm) => {
        await tpm.tool("createprimary", "-C", "o", "-G", "rsa", "-c", "other.ctx");
        await tpm.tool("evictcontrol", "-c", "other.ctx", "0x81010001");
      },
    ],
  ])("%s is pinned", async (_, prepare) => {
    const name = `c${++hosts}`;
    const { host, tpm } = await site.listed(name);
    const id = await tpm.id();
    await prepare(tpm);
    await site.admits(host);
    expect((await site.status(name)).tpm).toBe(id);
  });

  const withPassword: Preparation = (tpm) => tpm.tool("changeauth", "-c", "e", "password");
  test.each<[string, string, TpmOptions, Preparation]>([
    ["of version 1.2", "ReadPublic failed: this is a TPM 1.2", { version: "1.2" }, asItIs],
    ["with an endorsement password", "CreatePrimary failed: code 9A2", {}, withPassword],
    [
      "with that password and a stored key",
      "PolicySecret failed: code 9A2",
      {},
      (tpm) => storeKey("rsa")(tpm).then(() => withPassword(tpm)),
    ],
    [
      "whose endorsement hierarchy is off",
      "CreatePrimary failed: code 185",
      {},
      (tpm) => tpm.tool("hierarchycontrol", "-C", "p", "ehEnable", "clear"),
    ],
    ["without RSA", "CreatePrimary failed: code 2CA", failing(CREATE_PRIMARY, 0x2ca), asItIs],
    [
      "that cannot open a challenge",
      "ActivateCredential failed: code 101",
      failing(ACTIVATE_CREDENTIAL, 0x101),
      asItIs,
    ],
  ])("%s counts as none, and the log and the banner say %j", async (_, why, options, prepare) => {
    const name = `c${++hosts}`;
    const { host, tpm } = await site.listed(name, options);
    await prepare(tpm);
    expect(await site.admits(host)).toContain(`(TPMUnavailable): ${why}`);
    expect(await host.read("run/rollcall/status")).toContain(`tpm unavailable: ${why}`);
    expect((await site.status(name)).tpm).toBeUndefined();
  });

  test("that is cleared has lost its stored key and its password, and is the same TPM", async () => {
    const { host, tpm } = await site.listed("cleared");
    await storeKey("rsa")(tpm);
    await site.admits(host);
    const before = await site.status("cleared");
    await withPassword(tpm);
    await tpm.tool("clear", "-c", "p");
    expect(await tpm.tool("getcap", "handles-persistent")).toBe("");
    await site.admits(host);
    expect(await site.status("cleared")).toMatchObject({ tpm: await tpm.id(), tpmPinnedAt: before.tpmPinnedAt });
  });

  test("that is busy is asked again, and keeps its other user's object and none of ours", async () => {
    const codes = [0x902, 0x903, 0x908, 0x90a, 0x922];
    let turn: number | undefined;
    const fault = () => (turn !== undefined && turn++ % 2 === 0 ? codes[(turn >> 1) % codes.length] : undefined);
    const { host, tpm } = await site.listed("busy", { fault });
    const id = await tpm.id();
    await tpm.toolKeepingObjects("createprimary", "-C", "o", "-G", "ecc");
    turn = 0;
    await site.admits(host);
    expect(turn).toBeGreaterThan(2 * codes.length);
    turn = undefined;
    expect((await site.status("busy")).tpm).toBe(id);
    expect(await tpm.toolKeepingObjects("getcap", "handles-transient")).toBe("- 0x80000000\n");
    for (const kind of ["persistent", "nv-index", "loaded-session"]) {
      expect(await tpm.toolKeepingObjects("getcap", `handles-${kind}`)).toBe("");
    }
  });
}
