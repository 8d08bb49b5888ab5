/** A fleet with a host in every state that release 0.1.0 stores, all made by that release's own programs. */
import assert from "node:assert/strict";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { HOSTS, NODES } from "../cluster/paths.ts";
import { hostPool, POOLS, untilMembers } from "../cluster/pools.ts";
import type { Rollcall } from "../cluster/rollcall.ts";
import type { LabHost } from "../hosts/rollcall-host.ts";
import { nodeSubject } from "../stand-ins/kubelet-csrs.ts";
import { eventually } from "../support/eventually.ts";
import type { Release } from "./release.ts";

/** Hosts that are removed or deleted later are not in it, since a GitOps sync would bring them back. */
export const INVENTORY = `name,serial,role,labels,taints,hostLabels
joined,SN-JOINED,Infra,example.com/disk=ssd,example.com/reserved=yes:NoSchedule,
blocked,SN-BLOCKED,Infra,example.com/disk=hdd,example.com/slow:NoSchedule,
replaced,SN-REPLACED,,example.com/disk=ssd,,
waiting,SN-WAITING,,example.com/disk=ssd,,
clearing,SN-CLEARING,,example.com/disk=ssd,,
rekeyed,SN-REKEYED,,example.com/disk=ssd,,
web,SN-WEB,,,,flavor=edge
spare,SN-SPARE,,,,flavor=edge
`;

export const KEY_FILE = "var/lib/rollcall/host-key.pem";
export const SECRET_FILE = "etc/rollcall/join-secret";
export const serialOf = (name: string) => `SN-${name.toUpperCase()}`;

export type ReleasedFleet = Awaited<ReturnType<typeof makeFleet>>;

/** Leaves the release's controller stopped, as it is in the middle of a rollout. */
export async function makeFleet(lab: Rollcall, release: Release) {
  const controller = await release.startController();
  const steps = new Steps(lab, release);
  const hosts = await allOf({
    joined: steps.joined("joined", "joined.r1.example.test"),
    blocked: steps.blocked("blocked"),
    removed: steps.removed("removed"),
    twice: steps.removed("twice").then(async (first) => [first, await steps.removed("twice")] as const),
    keyless: steps.removedWithNoKey("keyless"),
    replaced: steps.replaced("replaced"),
    waiting: steps.joined("waiting").then((old) => steps.retire("waiting", "--serial=SN-WAITING-2").then(() => old)),
    clearing: steps.joined("clearing"),
    rekeyed: steps.rekeyed("rekeyed"),
    spent: steps.withSpentSecret("spent"),
    unspent: steps.withSecret("unspent"),
    orphan: steps.orphaned("orphan"),
    forgotten: steps.replacedAndOrphaned("forgotten"),
    pool: steps.pool("edge", "web", "spare"),
  });
  await lab.admin.patch(`${NODES}/joined.r1.example.test`, { metadata: { labels: { "by-hand": "yes" } } });
  await controller.stop();
  // This one is only recorded: its Node and its pin are still there.
  await release.cli("replace", "clearing", "--serial=SN-CLEARING-2", "--force", "--yes");

  const exported = async (format: string) => {
    const path = join(lab.cluster.dir, `export.${format}`);
    await writeFile(path, await release.cli("inventory", "export", "-o", format));
    return path;
  };
  return { ...hosts, exports: await allOf({ yaml: exported("yaml"), json: exported("json"), csv: exported("csv") }) };
}

/** Another host with this one's name and hardware, and of its disk only these files. */
export async function twinOf(lab: Rollcall, name: string, host: LabHost, ...files: string[]): Promise<LabHost> {
  const twin = await lab.host({ hostname: name, serial: host.serial, uuid: host.uuid });
  for (const file of files) await twin.write({ [file]: await host.read(file) });
  return twin;
}

async function allOf<T extends object>(promises: T): Promise<{ [K in keyof T]: Awaited<T[K]> }> {
  const entries = Object.entries(promises).map(async ([key, promise]) => [key, await promise]);
  return Object.fromEntries(await Promise.all(entries));
}

class Steps {
  readonly #lab: Rollcall;
  readonly #release: Release;

  constructor(lab: Rollcall, release: Release) {
    this.#lab = lab;
    this.#release = release;
  }

  async joined(name: string, hostname = name, serial = serialOf(name)): Promise<LabHost> {
    const host = await this.#lab.host({ hostname, serial });
    await this.#release.join(name, host);
    return host;
  }

  async blocked(name: string): Promise<LabHost> {
    const host = await this.joined(name);
    await this.#release.cli("block", name);
    await this.#lab.phase(name, "Blocked");
    return host;
  }

  async removed(name: string): Promise<LabHost> {
    await this.#lab.list(name, { match: { serial: serialOf(name) } });
    const host = await this.joined(name);
    await this.#release.cli("remove", name, "--force", "--yes");
    return host;
  }

  /** A node from before Rollcall, which never ran an agent. Its kubelet registers again after the removal. */
  async removedWithNoKey(name: string): Promise<LabHost> {
    const host = await runningNode(this.#lab, name);
    await this.#release.cli("remove", name, "--force", "--yes");
    await host.kubelet.register();
    return host;
  }

  async retire(name: string, ...flags: string[]): Promise<void> {
    await this.#release.cli("replace", name, "--force", "--yes", ...flags);
    await eventually(async () => assert.equal(await this.#lab.node(name), undefined));
  }

  async replaced(name: string) {
    const old = await this.joined(name);
    const serial = `${serialOf(name)}-2`;
    await this.retire(name, `--serial=${serial}`);
    return { old, current: await this.joined(name, name, serial) };
  }

  /** Its new key is approved, and has yet to ask again. */
  async rekeyed(name: string) {
    const current = await this.joined(name);
    const old = await twinOf(this.#lab, name, current, KEY_FILE);
    await rm(join(current.root, "var/lib/rollcall"), { recursive: true });
    assert.equal((await this.#release.register(current)).reason, "NameTaken");
    await this.#release.cli("approve", name, "--keep-node", "--fingerprint", await current.fingerprint());
    return { old, current };
  }

  /** A host with a placeholder for a serial, which was installed from the config that `ignition` wrote. */
  async withSecret(name: string): Promise<LabHost> {
    const host = await this.#lab.host({ hostname: name, serial: "None" });
    const [from, to] = [join(host.root, "worker.ign"), join(host.root, "host.ign")];
    const merge = [{ source: "https://api-int.lab.example.test:22623/config/worker" }];
    await writeFile(from, JSON.stringify({ ignition: { version: "3.2.0", config: { merge } } }));
    await this.#release.cli("ignition", name, `--from=${from}`, `--to=${to}`, "--apply");
    const { files } = JSON.parse(await readFile(to, "utf8")).storage;
    const { source } = files.find(({ path }: { path: string }) => path === `/${SECRET_FILE}`).contents;
    assert.match(source, /^data:/);
    await host.write({ [SECRET_FILE]: await (await fetch(source)).text() });
    return host;
  }

  async withSpentSecret(name: string): Promise<LabHost> {
    const host = await this.withSecret(name);
    await this.#release.join(name, host);
    await this.retire(name);
    return host;
  }

  async orphaned(name: string): Promise<LabHost> {
    const marks = { nodeLabels: { tier: "gold" }, taints: [{ key: "example.com/gold", effect: "NoSchedule" }] };
    await this.#lab.list(name, { match: { serial: serialOf(name) }, role: "Infra", ...marks });
    const host = await this.joined(name);
    await eventually(async () => assert.equal((await this.#lab.node(name)).metadata.labels.tier, "gold"));
    await this.#lab.admin.delete(`${HOSTS}/${name}`);
    return host;
  }

  /** Only its Machine's copy remembers the old key and the first secret. */
  async replacedAndOrphaned(name: string) {
    const old = await this.withSpentSecret(name);
    const current = await this.withSecret(name);
    await this.#release.join(name, current);
    await this.#lab.admin.delete(`${HOSTS}/${name}`);
    return { old, current };
  }

  /** The standby's name sorts first, so a pool that chose anew would swap the two. */
  async pool(name: string, activeName: string, standbyName: string) {
    const role = {
      name: "ingress",
      selector: { matchLabels: { flavor: "edge" } },
      count: { active: 1, standby: 1 },
      nodeLabels: { "example.com/ingress": "true" },
      taints: [{ key: "example.com/dedicated", effect: "NoSchedule" }],
    };
    await this.#lab.admin.create(POOLS, hostPool(name, { roles: [role] }));
    const active = await this.joined(activeName);
    await untilMembers(this.#lab, name, activeName.toUpperCase());
    const standby = await this.joined(standbyName);
    await eventually(async () => assert.equal((await this.#lab.hostObject(standbyName)).status.pool.state, "Standby"));
    return { active, standby };
  }
}

/** A Node whose kubelet has a certificate that Rollcall had no part in. */
export async function runningNode(lab: Rollcall, name: string): Promise<LabHost> {
  const host = await lab.host({ hostname: name });
  const { cert, key } = lab.cluster.issueClientCertificate(nodeSubject(name));
  await host.write({ "var/lib/kubelet/pki/kubelet-client-current.pem": cert + key });
  await host.kubelet.register();
  return host;
}
