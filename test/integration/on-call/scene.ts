import { expect } from "vitest";
import type { Json } from "../../lab/cluster/client.ts";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { hostPool, labelledHost, POOLS, untilMembers } from "../../lab/cluster/pools.ts";
import type { Person } from "../../lab/cluster/roles.ts";
import { writeFiles } from "../../lab/hosts/host-files.ts";

export interface Scene {
  lab: Json;
  viewer: Person;
  operator: Person;
}

export const hoursFromNow = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

/** Each host is named for its trouble. Strangers ask as "stranger", and as "well", which has none. */
export async function troubledFleet(lab: Json): Promise<void> {
  async function pinned(name, letter, status) {
    await lab.list(name, { match: { serial: `OLD${letter}123` } });
    const pin = { keyFingerprint: `SHA256:${letter.repeat(43)}`, admittedBy: "Serial", admittedAt: hoursFromNow(-99) };
    await lab.admin.patch(`${HOSTS}/${name}/status`, { status: { ...pin, ...status } });
  }
  const [contested, removed, cutOff] = await Promise.all([
    labelledHost(lab, { hostname: "contested" }, { rack: "r1", slot: "2" }),
    lab.joinedHost({ hostname: "removed" }),
    lab.joinedHost({ hostname: "cut" }),
    labelledHost(lab, { hostname: "well" }, { rack: "r1", slot: "12" }),
    lab.list("mistyped", { match: { serial: "TYPO123", mac: "02:00:5e:10:00:99" } }, { labels: { rack: "r2" } }),
    lab.list("silent", { match: { secretHash: `sha256:${"5e".repeat(32)}` } }, { annotations: { note: "TYPO123" } }),
    pinned("quiet", "Q", { lastCheckIn: hoursFromNow(-27) }),
    pinned("ending", "E", { lastCheckIn: hoursFromNow(0), servingCertificateExpiresAt: hoursFromNow(5) }),
  ]);
  await writeFiles(lab.cluster.dir, {
    "more.csv": "name,serial\nnew1,NEW123\nending,OLDE123\n",
    "worker.ign": '{"ignition":{"version":"3.2.0"}}',
  });
  const roles = [{ name: "web", selector: { matchLabels: { rack: "r1" } }, count: { active: 3 } }];
  await lab.admin.create(POOLS, hostPool("edge", { roles }));
  await untilMembers(lab, "edge", "CONTESTED WELL");
  await Promise.all(["contested", "well", "removed"].map((name) => lab.markUnreachable(name)));
  const decisions = await Promise.all([lab.cli("block", "cut", "--yes"), lab.cli("remove", "removed", "--yes")]);
  expect(decisions).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);

  const others = await Promise.all([
    lab.host({ hostname: "contested", serial: contested.serial }),
    ...["mistyped", "stranger", "well"].map((hostname) => lab.host({ hostname, serial: `ASKING-${hostname}` })),
  ]);
  await Promise.all([...others, cutOff, removed].map((host) => host.register()));
}
