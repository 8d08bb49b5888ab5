import { randomUUID } from "node:crypto";
import { type Command, InvalidArgumentError, Option } from "commander";
import { CONFIGS } from "../../api/config.ts";
import { parseSerial } from "../../api/hardware.ts";
import { type HostSpec, PROOF_FIELDS } from "../../api/host.ts";
import { CONFIG_NAME } from "../../api/names.ts";
import { isControlPlane, type Node } from "../../api/objects.ts";
import { type Found, lookUpKnown } from "../../diagnosis/read/host-lookup.ts";
import { type Policy, policyFrom } from "../../fleet/policy.ts";
import { planReplacement } from "../../host/decisions.ts";
import { expectedMatch } from "../../host/match.ts";
import { pinOf } from "../../host/pin.ts";
import { ownedKeys } from "../../registration/node/owned-keys.ts";
import { shellWord } from "../../text/shell-word.ts";
import { clusterOf, command, whoAmI } from "../ui/command.ts";
import { confirm, type ConfirmOptions, withConfirmOptions } from "../ui/confirm.ts";
import { durationMs } from "../ui/options.ts";
import { print } from "../ui/terminal.ts";
import { ETCD_POINTER, recordDecision, refuseReadyNode, REVOCATION_LIMIT } from "./host-decision.ts";

interface ReplaceOptions extends ConfirmOptions {
  readonly serial?: string;
  readonly expires: number;
  readonly force?: boolean;
}

export function replaceCommand(): Command {
  const expires = new Option("--expires <duration>", "how long the new host has to come").argParser(durationMs);
  const replace = command("replace <name>", "Retire a host, and let a reimaged or new one take its name", [
    "rollcall replace w07",
    "rollcall replace w07 --serial CZ2041WXYZ --expires 72h",
  ])
    .option("--serial <serial>", "the new hardware's serial (default: the same hardware)", serial)
    .addOption(expires.default(durationMs("24h"), "24h"))
    .option("--force", "go ahead even if the Node is Ready, or the last replacement's host is still joining");
  return withConfirmOptions(replace).action(run);
}

function serial(text: string): string {
  const parsed = parseSerial(text);
  if (parsed === undefined) throw new InvalidArgumentError("That is a placeholder, or no serial at all.");
  return parsed;
}

async function run(typed: string, options: ReplaceOptions, running: Command): Promise<void> {
  const kube = clusterOf(running);
  const [found, config, by] = await Promise.all([
    lookUpKnown(kube, typed),
    kube.get(CONFIGS, { name: CONFIG_NAME }),
    whoAmI(kube),
  ]);
  const { name, host, node, nodeName } = found;
  const now = kube.transport.serverNow();
  const last = host?.spec?.replacement;
  // Repeating the command, say after Ctrl-C, must not retire the host that it has just let in.
  const isJoining =
    last !== undefined && pinOf(host) !== undefined && host?.status?.servingCertificateExpiresAt === undefined;
  if (isJoining && now < new Date(last.expiresAt) && !options.force) {
    throw new Error(`the new ${name} is admitted and still joining: see "rollcall explain ${name}", or pass --force`);
  }
  refuseReadyNode(node, options.force);

  const policy = policyFrom(config);
  const machine = policy.certificates === "MachineApprover" ? found.machine : undefined;
  const expiresAt = new Date(now.getTime() + options.expires);
  const spec = planReplacement({
    host,
    node,
    nodeName,
    machine,
    serial: options.serial,
    id: randomUUID(),
    expiresAt,
    by,
  });
  const doubts = options.serial === undefined ? serialDoubts(found, spec) : [];
  if (!(await confirm([...describePlan(found, spec, policy), ...doubts], options))) return;
  await recordDecision(kube, found, spec);
  print(`Recorded. Follow it with: rollcall wait ${name}`);
}

function describePlan({ name, host, node, machine }: Found, spec: HostSpec, { admitBy }: Policy): string[] {
  const before = host?.spec?.retired?.map((entry) => JSON.stringify(entry)) ?? [];
  const retired =
    spec.retired?.filter((entry) => !before.includes(JSON.stringify(entry))).flatMap(Object.entries) ?? [];
  const match = expectedMatch({ metadata: { name }, spec });
  const expected = Object.entries(match).map(([field, value]) => `${field} ${value}`);
  const admits = admitBy.some((proof) => match[PROOF_FIELDS[proof]] !== undefined);
  const lost = node === undefined ? [] : foreignLabels(node);
  const steps = [
    node && `delete Node ${node.metadata.name}`,
    machine &&
      (spec.replacement?.machineUID
        ? `delete Machine ${name} and make it anew`
        : `empty the status of Machine ${name}`),
    ...retired.map(([field, value]) => `retire ${field} ${String(value)}`),
    admits
      ? `until ${spec.replacement?.expiresAt}, admit the host with ${expected.join(" and ")}`
      : `wait for "rollcall approve ${name}", since nothing in admitBy identifies the new host`,
  ];
  return [
    `To replace ${name}, the controller will:`,
    ...steps.filter((step) => step !== undefined).map((step) => `  ${step}`),
    ...(lost.length > 0
      ? [`These labels are not in the Host's nodeLabels, so Rollcall will not restore them: ${lost.join(", ")}`]
      : []),
    ...(isControlPlane(node) || host?.spec?.role === "ControlPlane" ? ETCD_POINTER : []),
    ...(host?.spec?.blocked ? [`${name} stays blocked until "rollcall block ${name} --undo".`] : []),
    REVOCATION_LIMIT,
  ];
}

/** The inventory may name the new hardware, or only have a typo that an approval once got past. */
function serialDoubts({ name, host }: Found, { replacement }: HostSpec): string[] {
  const old = pinOf(host) && host?.status?.identity?.serial;
  if (old === undefined || old === replacement?.serial) return [];
  return [
    `The inventory's serial is not the one that ${name} has, so this expects new hardware. ` +
      `For a reimage, pass --serial=${shellWord(old)}`,
  ];
}

/** Not ours, and not those that kubelet and the platform set again by themselves. */
function foreignLabels(node: Node): string[] {
  const ours = ownedKeys(node).labels;
  const isPlatforms = (key: string) =>
    /^((beta\.)?kubernetes\.io|.*\b(openshift\.io|ovn\.org))\/|^node-role.*\/(worker|master|control-plane)$/.test(key);
  return Object.keys(node.metadata.labels ?? {}).filter((key) => !ours.includes(key) && !isPlatforms(key));
}
