import { beforeAll, expect, test } from "vitest";
import { REQUESTS } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
import type { TpmSite } from "./site.ts";

const PAST_ITS_PATIENCE = { timeoutMs: 50_000 };

/** Starts the agents at once, and gives the tests that see what became of them. */
export function slowTests(site: TpmSite): () => void {
  let fresh, pinned, broken;
  let isBroken = false;

  beforeAll(async () => {
    const fault = () => (isBroken ? 0x101 : undefined);
    [fresh, pinned, broken] = await Promise.all([site.listed("s1"), site.joined("s2"), site.joined("s3", { fault })]);
    isBroken = true;
    for (const { tpm } of [fresh, pinned]) tpm.pause();
    for (const one of [fresh, pinned, broken]) one.agent = one.host.agent("run");
    // Each TPM comes back as soon as its agent has given up on it.
    fresh.gaveUp = fresh.agent.waitForOutput(/^Registered/m, PAST_ITS_PATIENCE).then(async () => {
      fresh.statusThen = await site.status("s1");
      fresh.tpm.resume();
    });
    const refused = ({ agent }) => agent.waitForOutput(/^Refused \(TPMRequired\)/m, PAST_ITS_PATIENCE);
    pinned.gaveUp = refused(pinned).then(() => pinned.tpm.resume());
    broken.gaveUp = refused(broken).then(() => (isBroken = false));
    // The tests below report these failures, unless a filter has left those tests out.
    for (const { gaveUp } of [fresh, pinned, broken]) gaveUp.catch(() => {});
  });

  return () => {
    test("holds the agent no longer than its timeout", async () => {
      const { host, tpm } = await site.listed("s4");
      tpm.pause();
      const { exitCode, stderr } = await host.agent("once", "--timeout=2").exited;
      expect(stderr).toContain("Waiting (TPMUnavailable): the TPM has not answered ReadPublic");
      expect(exitCode).toBe(3);
    });

    test("or a broken one keeps a pinned host out only until it works, and leaves no refusal behind", async () => {
      for (const { gaveUp, agent } of [pinned, broken]) {
        await gaveUp;
        await agent.waitForOutput(/^Registered/m, PAST_ITS_PATIENCE);
      }
      await eventually(async () => {
        const ours = (await site.lab.admin.list(REQUESTS)).filter(({ status }) => /^s[23]$/.test(status?.nodeName));
        expect(ours.map(({ status }) => status.conditions[0].reason)).not.toContain("TPMRequired");
      });
    });

    test("lets a new host join without it, and is pinned when it answers", async () => {
      await fresh.gaveUp;
      expect(fresh.statusThen).toMatchObject({ admittedBy: "Serial" });
      expect(fresh.statusThen.tpm).toBeUndefined();
      await eventually(async () => expect((await site.status("s1")).tpm).toBeDefined(), PAST_ITS_PATIENCE);
      for (const { agent } of [fresh, pinned, broken]) expect((await agent.stop()).exitCode).toBe(0);
      await site.pinned("s1", await fresh.tpm.id());
    });
  };
}
