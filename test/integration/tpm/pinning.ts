import { expect, test } from "vitest";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { unplugTpm } from "../../lab/hosts/tpm.ts";
import type { TpmSite } from "./site.ts";

export function pinningTests(site: TpmSite) {
  test("with no setting a host's TPM is pinned and shown, and a copy of its disk is refused", async () => {
    const { lab } = site;
    const { host, id } = await site.joined("p1");
    expect(await site.status("p1")).toMatchObject({ tpm: id, admittedBy: "Serial" });
    expect(await host.read("run/rollcall/status")).toContain(`tpm ${id}`);
    const [facts, explained, wide, exported] = await Promise.all([
      host.agent("facts").exited,
      lab.cli("explain", "p1"),
      site.cli("hosts", "-o", "wide"),
      site.cli("inventory", "export", "-o", "yaml"),
    ]);
    expect(JSON.parse(facts.stdout).tpm).toBe(id);
    for (const text of [explained.stdout, exported]) expect(text).toContain(id);
    expect(wide).toMatch(/^p1 .* Key\+TPM /m);

    const copy = await site.lookalike(host, "p1");
    await site.copyDisk(host, copy);
    expect(await site.refusal(copy)).toBe("TPMRequired");
    await (await site.tpm()).plugInto(copy.root);
    expect(await site.refusal(copy)).toBe("TPMChanged");

    // The Machine's copy of the pin holds the TPM too.
    await lab.admin.delete(`${HOSTS}/p1`);
    await lab.list("p1", { match: { serial: host.serial } });
    await site.pinned("p1", id);
    await site.admits(host);
  });

  test("a host with no TPM joins as before, and its first check-in that proves one pins it", async () => {
    const host = await site.lab.joinedHost({ hostname: "p2" });
    const before = await site.status("p2");
    expect(before.tpm).toBeUndefined();
    expect(await host.read("run/rollcall/status")).not.toContain("tpm");
    const tpm = await site.tpm();
    await tpm.plugInto(host.root);
    await site.admits(host);
    const { keyFingerprint, admittedAt } = before;
    expect(await site.status("p2")).toMatchObject({ keyFingerprint, admittedAt, tpm: await tpm.id() });
  });

  test("a listed TPM admits at first contact, and nothing else agrees with it", async () => {
    const { lab } = site;
    const [host, tpm, other] = await Promise.all([lab.host({ hostname: "p3" }), site.tpm(), site.tpm()]);
    await lab.list("p3", { match: { tpm: await tpm.id() } });
    expect(await site.refusal(host)).toBe("NotListed");
    await other.plugInto(host.root);
    expect(await site.refusal(host)).toBe("NotListed");
    expect((await lab.cli("explain", "p3")).stdout).toContain(`TPM ${await other.id()}`);
    await tpm.plugInto(host.root);
    await site.admits(host);
    expect(await site.status("p3")).toMatchObject({ admittedBy: "TPM", tpm: await tpm.id() });
  });

  test("a new endorsement key is TPMChanged until it is approved, and the old one is then retired", async () => {
    const { host, tpm, id } = await site.joined("p4");
    const old = await site.tpm({ copyOf: tpm });
    await tpm.tool("changeeps");
    expect(await site.refusal(host)).toBe("TPMChanged");
    expect(await site.status("p4")).toMatchObject({ phase: "Joined", tpm: id });

    const changed = await tpm.id();
    expect(await site.cli("approve", "p4")).toContain(changed);
    await site.admits(host);
    expect(await site.lab.hostObject("p4")).toMatchObject({
      spec: { approval: { tpm: changed } },
      status: { tpm: changed },
    });
    await old.plugInto(host.root);
    expect(await site.refusal(host)).toBe("Blocked");
  });

  test("only a fresh approval drops a TPM from the pin, and only once", async () => {
    const { host, tpm } = await site.listed("p5", {}, { match: {} });
    await unplugTpm(host.root);
    expect(await site.refusal(host)).toBe("NotListed");
    await site.cli("approve", "p5");
    const pinsAndThenRequiresIt = async () => {
      await tpm.plugInto(host.root);
      await site.admits(host);
      await site.pinned("p5", await tpm.id());
      await unplugTpm(host.root);
      expect(await site.refusal(host)).toBe("TPMRequired");
    };
    await pinsAndThenRequiresIt();
    expect(await site.cli("approve", "p5")).toMatch(/drop/);
    await site.admits(host);
    expect((await site.status("p5")).tpm).toBeUndefined();
    await pinsAndThenRequiresIt();
  });

  test("a cloned vTPM is pinned but admits nobody, and with the disk it is caught by its hardware", async () => {
    const { host, tpm, id } = await site.joined("p6");
    const { host: clone } = await site.listed("p7", { copyOf: tpm }, { match: { tpm: id } });
    expect(await site.refusal(clone)).toBe("DuplicateTPM");
    await site.lab.admin.patch(`${HOSTS}/p7`, { spec: { match: { serial: clone.serial } } });
    await site.admits(clone);
    expect(await site.status("p7")).toMatchObject({ admittedBy: "Serial", tpm: id });

    await site.copyDisk(host, clone);
    expect(await site.refusal(clone)).toBe("HardwareChanged");
  });
}
