/** The commands, through the built CLI, in a fleet that `settled` has made. */
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { inParallel } from "../src/runtime/parallel.ts";
import { LabBmc } from "../test/lab/bmc/bmc.ts";
import { createBmcSecret } from "../test/lab/bmc/secrets.ts";
import { HOSTS } from "../test/lab/cluster/paths.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { addressOf, type Figure, figure, median, millisecondsOf, range } from "./measure.ts";

export const roleOf = (n: number) => (n === 0 ? "ControlPlane" : "Worker");

async function secondsOf(lab: Rollcall, args: string[]): Promise<number> {
  const ms = await millisecondsOf(async () => {
    const { exitCode, stdout, stderr } = await lab.cli(...args);
    assert.equal(exitCode, 0, `${args.join(" ")}: ${stderr}${stdout.slice(-2000)}`);
  });
  return ms / 1000;
}

export async function commands(lab: Rollcall, size: number): Promise<Figure[]> {
  const inventory = join(lab.cluster.dir, "hosts.csv");
  await writeFile(
    inventory,
    ["name,serial,role,rack", ...range(size).map((n) => `h${n},SN${n},${roleOf(n)},r${n >> 5}`)].join("\n"),
  );
  const addressed = join(lab.cluster.dir, "addressed.csv");
  await writeFile(
    addressed,
    ["name,serial,role,addresses", ...range(size).map((n) => `h${n},SN${n},${roleOf(n)},${addressOf(n)}`)].join("\n"),
  );
  const lines = [
    "hosts",
    "hosts -o json",
    "hosts -o wide",
    "hosts -o csv",
    "explain h4",
    "explain SN4",
    "rename h4 renamed --force --dry-run",
    "doctor",
    "wait",
    "history",
    "history h4",
    "approve h4",
    "block h4 --undo",
    "ssh-config",
    "haproxy-config",
    "haproxy-config --inventory ADDRESSED",
    "replace h4 --force --dry-run",
    "replace h4 --serial NEW4 --force --dry-run",
    "remove h4 --force --dry-run",
    "recover --dry-run",
    "install --dry-run",
    "uninstall --dry-run",
    "inventory check FILE",
    "inventory apply FILE --dry-run",
    "inventory export",
    "inventory export -o json",
    "inventory export -o csv",
    "render --dir DIR --inventory FILE",
  ];
  const figures: Figure[] = [];
  for (const line of lines) {
    const args = line
      .split(" ")
      .map((word) => ({ FILE: inventory, ADDRESSED: addressed, DIR: lab.cluster.dir })[word] ?? word);
    const times = await inParallel(range(3), () => secondsOf(lab, args), 1);
    figures.push(figure(`With ${size} hosts: rollcall ${line}`, median(times), "s"));
  }
  return figures;
}

/** Each of these changes a rack of 32 hosts, so it runs once. The time includes watching the change take hold. */
export async function rackCommands(lab: Rollcall, size: number): Promise<Figure[]> {
  await createBmcSecret(lab);
  for (const { metadata, status } of await lab.admin.list(`${HOSTS}?labelSelector=rollcall.internal/rack=r13`)) {
    const bmc = await LabBmc.start(status.identity);
    lab.onStop(() => bmc.stop());
    await lab.admin.patch(`${HOSTS}/${metadata.name}`, { spec: { bmc: bmc.spec } });
  }
  const lines = [
    "block -l rack=r10",
    "block --undo -l rack=r10",
    "replace --force -l rack=r11",
    "remove --force -l rack=r12",
    "power status -l rack=r13",
    "power off --force -l rack=r13",
  ];
  const timed = async (line: string) => {
    const args = [...line.replace("rack=", "rollcall.internal/rack=").split(" "), "--yes"];
    return figure(`With ${size} hosts: rollcall ${line}`, await secondsOf(lab, args), "s");
  };
  return inParallel(lines, timed, 1);
}
