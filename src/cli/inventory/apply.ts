import { CONFIGS, DEFAULT_ADMIT_BY } from "../../api/config.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { CONFIG_NAME, MACHINE_NAMESPACE } from "../../api/names.ts";
import type { Machine } from "../../api/objects.ts";
import { MACHINES } from "../../api/resources.ts";
import { recordedPin, withPin } from "../../host/pin.ts";
import { type HostChange, hostChange } from "../../inventory/change.ts";
import { type Entry, neverAdmitted } from "../../inventory/inventory.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { inParallel } from "../../runtime/parallel.ts";
import { counted } from "../../text/lists.ts";
import { printLines, remark, warn } from "../ui/terminal.ts";

const MAX_ATTEMPTS = 5;

export async function applyInventory(kube: Kube, entries: readonly Entry[], dryRun: boolean): Promise<void> {
  const isBackup = entries.some(({ host }) => recordedPin(host) ?? host.spec?.approval ?? host.spec?.replacement);
  const [hosts, config, machines] = await Promise.all([
    kube.list(HOSTS),
    kube.get(CONFIGS, { name: CONFIG_NAME }),
    isBackup ? kube.list(MACHINES, { namespace: MACHINE_NAMESPACE }) : [],
  ]);
  const live = new Map(hosts.map((host) => [host.metadata.name, host]));
  const mirrors = new Map(machines.map((machine) => [machine.metadata.name, machine]));

  const results = await inParallel(entries, async (entry) => {
    const { name } = entry.host.metadata;
    if (dryRun) return { entry, ...hostChange(entry.host, live.get(name), mirrors.get(name)) };
    const change = await applyHost(kube, entry.host, live.get(name), mirrors.get(name)).catch((cause: unknown) => {
      throw new Error(`stopped at ${name} (${entry.place}); it is safe to apply the file again`, { cause });
    });
    return { entry, ...change };
  });

  const changed = results.filter(({ verb, pin }) => verb !== "keep" || pin !== undefined);
  const created = changed.filter(({ verb }) => verb === "create").length;
  const suffix = dryRun ? " (dry run)" : "";
  printLines([
    ...changed.map(({ host, verb, pin }) => {
      const done = verb === "create" ? "created" : "updated";
      return `host/${host.metadata.name} ${done}${pin ? ", pin restored" : ""}${suffix}`;
    }),
    `${counted(results.length, "host")}: ${created} created, ${changed.length - created} updated, ` +
      `${results.length - changed.length} unchanged${suffix}`,
  ]);

  const after = results.map(({ entry, host, pin }) => ({
    place: entry.place,
    host: { ...entry.host, ...host, status: pin ?? host.status },
  }));
  warn(neverAdmitted(after, config?.spec?.admitBy ?? DEFAULT_ADMIT_BY));
  warn(
    results
      .filter(({ superseded }) => superseded.length > 0)
      .map(({ entry, host, superseded }) => {
        return `${entry.place}: the cluster's own ${superseded.join(", ")} for ${host.metadata.name} stays as it is`;
      }),
  );
  const unlisted = hosts.length - entries.filter(({ host }) => live.has(host.metadata.name)).length;
  if (unlisted > 0) remark(`The cluster has ${counted(unlisted, "other Host")}; only "rollcall remove" deletes one.`);
}

/** Every write is conditional, so a decision or a pin that is made meanwhile is never overwritten. */
async function applyHost(kube: Kube, listed: Host, known?: Host, mirror?: Machine): Promise<HostChange> {
  const first = hostChange(listed, known, mirror);
  for (let attempt = 1, change = first; ; attempt++) {
    try {
      const { verb, host, pin } = change;
      const stored = verb === "keep" ? host : await kube[verb](HOSTS, host);
      if (pin) await kube.update(HOSTS, { ...stored, status: withPin(stored.status, pin) }, { subresource: "status" });
      return { ...change, verb: first.verb };
    } catch (error) {
      if (!hasStatus(error, 404, 409) || attempt === MAX_ATTEMPTS) throw error;
      change = hostChange(listed, await kube.get(HOSTS, listed.metadata), mirror);
    }
  }
}
