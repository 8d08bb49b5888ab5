import type { Command } from "commander";
import { eventAbout } from "../../api/event.ts";
import { HOSTS } from "../../api/host.ts";
import { NAMESPACE, REMOVED_HOSTS_NAME } from "../../api/names.ts";
import { isControlPlane } from "../../api/objects.ts";
import { CONFIG_MAPS, EVENTS, MACHINES, NODES } from "../../api/resources.ts";
import { type Found, lookUpKnown } from "../../diagnosis/read/host-lookup.ts";
import { readMirror, removedKeys } from "../../host/pin.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { clusterOf, command, whoAmI } from "../ui/command.ts";
import { confirm, type ConfirmOptions, withConfirmOptions } from "../ui/confirm.ts";
import { print } from "../ui/terminal.ts";
import { ETCD_POINTER, hasJoined, recordDecision, refuseReadyNode, REVOCATION_LIMIT } from "./host-decision.ts";

interface RemoveOptions extends ConfirmOptions {
  readonly force?: boolean;
}

export function removeCommand(): Command {
  const remove = command("remove <name>", "Take a host out for good: its Node, Machine and Host", [
    "rollcall remove w07 --dry-run",
    "rollcall remove w07",
  ]).option("--force", "go ahead even if the Node is Ready");
  return withConfirmOptions(remove).action(run);
}

async function run(typed: string, options: RemoveOptions, running: Command): Promise<void> {
  const kube = clusterOf(running);
  const [found, by] = await Promise.all([lookUpKnown(kube, typed), whoAmI(kube)]);
  const { name, host, machine, node } = found;
  // The Host goes last, so that a run which was cut short can be repeated.
  const doomed = [
    [NODES, node],
    [MACHINES, machine],
    [HOSTS, host],
  ] as const;
  const titles = doomed.flatMap(([{ kind }, object]) =>
    object === undefined ? [] : `${kind} ${object.metadata.name}`,
  );
  if (titles.length === 0) return print(`${name} has only asked to join, and there is nothing to remove.`);
  refuseReadyNode(node, options.force);
  const consequences = [
    "  retire its key, and never adopt its node again",
    ...(isControlPlane(node) || host?.spec?.role === "ControlPlane" ? ETCD_POINTER : []),
    REVOCATION_LIMIT,
  ];
  const plan = [
    `Removing ${name} will:`,
    ...titles.map((title) => `  delete ${title}`),
    ...(hasJoined(found) ? consequences : []),
  ];
  if (!(await confirm(plan, options))) return;

  // Blocked first, so that a check-in cannot make the Machine again behind us.
  if (host !== undefined) await recordDecision(kube, found, { ...host.spec, blocked: true });
  await rememberRemoval(kube, found);
  const subject = { resource: HOSTS, metadata: host?.metadata ?? { name } };
  const message = `deleting ${titles.join(", ")}, by the command of ${by}`;
  await kube.create(
    EVENTS,
    eventAbout(subject, { type: "Normal", reason: "Removed", message }, String(Date.now()), new Date()),
  );
  for (const [resource, object] of doomed) if (object !== undefined) await kube.delete(resource, object.metadata);
  print(`Removed ${name}. ${hasJoined(found) ? "Wipe the host, and take" : "Take"} it out of your inventory.`);
}

async function rememberRemoval(kube: Kube, { name, nodeName = name, host, machine }: Found): Promise<void> {
  const metadata = { name: REMOVED_HOSTS_NAME, namespace: NAMESPACE };
  const key = host?.status?.keyFingerprint ?? readMirror(machine)?.pin?.keyFingerprint;
  const earlier = removedKeys((await kube.get(CONFIG_MAPS, metadata))?.data?.[nodeName]);
  const keys = new Set([...earlier, ...removedKeys(key)]);
  await kube.create(CONFIG_MAPS, { metadata }).catch(ignoring(409));
  await kube.patch(CONFIG_MAPS, metadata, { data: { [nodeName]: [...keys].join("\n") } });
}
