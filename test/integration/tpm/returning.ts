import { expect, test } from "vitest";
import { startMortalLeader } from "../../lab/chaos/mortal-leader.ts";
import { HOSTS, NODES } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
import type { TpmSite } from "./site.ts";

const CERTIFICATE = "var/lib/kubelet/pki/kubelet-client-current.pem";

export function returnTests(site: TpmSite) {
  async function reimaged(name: string, options = {}, spec = {}) {
    const joined = await site.joined(name, options, spec);
    await joined.host.wipe();
    await site.lab.markUnreachable(name);
    return joined;
  }

  test("waits for replace by default, which then admits only its TPM, with no time limit", async () => {
    const { host, id } = await reimaged("r1");
    expect(await site.refusal(host)).toBe("NameTaken");
    expect(await site.cli("replace", "r1", "--yes", "--expires=1s")).toContain(id);
    const impostor = await site.lookalike(host, "r1");
    expect(await site.refusal(impostor)).toBe("NotListed");
    await (await site.tpm()).plugInto(impostor.root);
    expect(await site.refusal(impostor)).toBe("NotListed");
    const { expiresAt } = (await site.lab.hostObject("r1")).spec.replacement;
    await eventually(() => expect(Date.now()).toBeGreaterThan(Date.parse(expiresAt) + 1000));
    await host.join();
    expect((await site.lab.phase("r1", "Joined")).status).toMatchObject({ admittedBy: "TPM", tpm: id });
  });

  test("on new hardware needs its serial, and the old host's listed TPM is retired", async () => {
    const { id } = await reimaged("r2");
    await site.lab.admin.patch(`${HOSTS}/r2`, { spec: { match: { tpm: id } } });
    const [successor, tpm] = await Promise.all([site.lab.host({ hostname: "r2" }), site.tpm()]);
    await tpm.plugInto(successor.root);
    expect(await site.cli("replace", "r2", "--yes", `--serial=${successor.serial}`)).toContain(`retire tpm ${id}`);
    await site.admits(successor);
    expect(await site.status("r2")).toMatchObject({ admittedBy: "Serial", tpm: await tpm.id() });
  });

  test("under rejoin: SameTPM comes back by itself once its Node is not Ready, with its labels and taints", async () => {
    const { lab } = site;
    await site.configure({ rejoin: "SameTPM" });
    const taints = [{ key: "example.test/gpu", effect: "NoSchedule" }];
    const { host, id } = await site.joined("r3", {}, { nodeLabels: { "example.test/disk": "fast" }, taints });
    const [oldKey, oldNode] = [await host.fingerprint(), await lab.node("r3")];
    const oldDisk = await site.lookalike(host, "r3");
    await site.copyDisk(host, oldDisk);
    const pem = await host.read(CERTIFICATE);
    const oldKubelet = lab.cluster.clientFor({ cert: pem, key: pem });
    lab.onStop(() => oldKubelet.close());
    await host.wipe();
    const agent = host.agent("once");
    await agent.waitForOutput(/^Refused \(NameTaken\).*is Ready/m);
    await lab.markUnreachable("r3");
    expect((await agent.exited).exitCode).toBe(0);
    await host.kubelet.start();

    const { status } = await lab.phase("r3", "Joined");
    expect(status).toMatchObject({ admittedBy: "TPM", tpm: id, keyFingerprint: await host.fingerprint() });
    expect(status.keyFingerprint).not.toBe(oldKey);
    await eventually(async () => {
      const { metadata, spec } = await lab.node("r3");
      expect(metadata.uid).not.toBe(oldNode.metadata.uid);
      expect([metadata.labels["example.test/disk"], spec.taints]).toEqual(["fast", expect.arrayContaining(taints)]);
    });
    expect(await site.refusal(oldDisk)).toBe("Blocked");
    await eventually(async () =>
      expect(await site.cli("history", "r3")).toMatch(
        new RegExp(`Rejoined.*controller.*${id}|controller.*Rejoined.*${id}`),
      ),
    );
    await eventually(async () => {
      const { status: code } = await oldKubelet.request("PATCH", `${NODES}/r3`, { metadata: { labels: { old: "" } } });
      expect(code).toBe(422);
    });

    // The TPM was the host's own word, so the serial that first admitted it can still be contested.
    expect((await site.status("r3")).contestedBy).toBeUndefined();
    const rival = await site.lookalike(host, "r3");
    expect(await site.refusal(rival)).toBe("NameTaken");
    expect((await site.status("r3")).contestedBy).toBe(await rival.fingerprint());
    await host.wipe();
    await lab.markUnreachable("r3");
    expect((await host.register()).stderr).toMatch(/NameTaken.*contested/);
  });

  test("has its rejoin in the history once, though the answer to the controller's write is lost", async () => {
    await site.configure({ rejoin: "SameTPM" });
    const { host } = await reimaged("r9");
    await site.lab.controller.process.stop();
    const { proxy } = await startMortalLeader(site.lab);
    proxy.inject("lose the answer", ({ method, url }) => method === "PATCH" && /\/hosts\/r9($|\?)/.test(url));
    await site.admits(host);
    expect([proxy.injected, (await site.cli("history", "r9")).match(/Rejoined/g)?.length]).toEqual([1, 1]);
  });

  test("does not come back by itself with another TPM, serial or UUID, as a master, blocked, or as a clone", async () => {
    await site.configure({ rejoin: "SameTPM" });
    const { host, tpm } = await reimaged("r4");
    const { keyFingerprint } = await site.status("r4");
    // An operator has vouched for it, so the lookalikes below contest nothing.
    await site.lab.admin.patch(`${HOSTS}/r4`, { spec: { approval: { keyFingerprint, by: "an operator" } } });
    const listAs = (spec) => site.lab.admin.patch(`${HOSTS}/r4`, { spec });
    async function refusalOf(changes, device = tpm) {
      const other = await site.lookalike(host, "r4", changes);
      await device.plugInto(other.root);
      const reason = await site.refusal(other);
      await site.forgetRequests("r4");
      return reason;
    }
    expect(await refusalOf({}, await site.tpm())).toBe("NameTaken");
    expect(await refusalOf({ serial: "ANOTHER4" })).toBe("NameTaken");
    expect(await refusalOf({ uuid: crypto.randomUUID() })).toBe("NameTaken");
    expect(await refusalOf({ hostname: "r4.elsewhere.test" })).toBe("NameTaken");
    await listAs({ role: "ControlPlane" });
    expect(await refusalOf({})).toBe("NameTaken");
    await listAs({ role: null, match: { secretHash: `sha256:${"a".repeat(64)}` } });
    expect(await refusalOf({})).toBe("NameTaken");
    await listAs({ match: { secretHash: null }, blocked: true });
    expect(await refusalOf({})).toBe("Blocked");
    await listAs({ blocked: null });
    await site.admits((await site.listed("r5", { copyOf: tpm })).host);
    expect(await refusalOf({})).toBe("NameTaken");

    const { spec, status } = await site.lab.hostObject("r4");
    expect([spec.replacement, status.keyFingerprint]).toEqual([undefined, keyFingerprint]);
  });
}
