import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { CONFIGS } from "../../api/config.ts";
import { HOSTS } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import { API_VERSION, CONFIG_NAME } from "../../api/names.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { newHost } from "../../host/copy.ts";
import { pinOf, stateOf } from "../../host/state.ts";
import { withHostFiles } from "../../install/manifests/pointer-config.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { firstLabel, parseDnsName } from "../../net/dns-name.ts";
import { hashSecret } from "../../pki/keys.ts";
import { withCleanUp } from "../../runtime/exit.ts";
import { describeError } from "../../runtime/text.ts";
import { someOf } from "../../text/lists.ts";
import { clusterOf, command } from "../ui/command.ts";
import { confirm } from "../ui/confirm.ts";
import { readTextFile } from "../ui/input-file.ts";
import { chosenNames, type OperateOptions, withHostSelection } from "../ui/operate.ts";
import { type DataFormat, outputOption, print, printData, remark, warn } from "../ui/terminal.ts";

interface IgnitionOptions extends OperateOptions {
  readonly from: string;
  readonly to?: string;
  readonly hostname?: string | true;
  readonly apply?: boolean;
  readonly force?: boolean;
  readonly output: DataFormat;
}

interface HostConfig {
  readonly name: string;
  readonly target: string;
  readonly text: string;
  readonly match: { readonly secretHash: string };
}

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;
const SECRET_BYTES = 32;
const MAX_HOSTNAME_LENGTH = 64;

export function ignitionCommand(): Command {
  const ignition = command("ignition [hosts...]", "Write each host's Ignition config, with a one-time join secret", [
    "rollcall ignition w07 --from worker.ign --apply",
    "rollcall ignition w07 --from worker.ign --hostname w07.example.com > w07-host.yaml",
    "rollcall ignition -l rollcall.internal/rack=r7 --from worker.ign --hostname --apply",
  ]);
  return withHostSelection(ignition)
    .requiredOption("--from <file>", "the installer's Ignition config, such as worker.ign")
    .option("--to <file>", "where to write the config (default: <host>.ign)")
    .option("--hostname [name]", "also set the hostname: this name, or else the Host's")
    .option("--apply", "store the secret's hash on the Host in the cluster, instead of printing the Host")
    .option("--force", "replace the file if it exists")
    .addOption(outputOption("yaml", "json").default("yaml"))
    .action(run);
}

async function run(given: readonly string[], options: IgnitionOptions, running: Command): Promise<void> {
  const kube = clusterOf(running);
  const names = new Set(await Promise.all((await chosenNames(kube, given, options.selector)).map(hostName)));
  const isBatch = given.length !== 1;
  if (isBatch && (options.to !== undefined || typeof options.hostname === "string")) {
    throw new InputError("--to and a name after --hostname are for one host: leave them out for several");
  }
  const folder = dirname(options.to ?? ".");
  if (!existsSync(folder)) throw new InputError(`--to: the folder ${folder} does not exist`);
  const pointer = await readTextFile(options.from, MAX_CONFIG_BYTES);
  const configs = [...names].map((name) => configFor(name, pointer, options));
  const [due, kept] = [configs.filter((one) => !isKept(one, options)), configs.filter((one) => isKept(one, options))];
  for (const { target } of kept) {
    const problem = `${target} exists, and may hold a secret that is in use: pass --force to replace it`;
    if (!isBatch) throw new InputError(problem);
    remark(`Skipped: ${problem}.`);
  }
  if (due.length === 0) return;
  const plan = due.map(({ name, target }) => `write ${target}${options.apply ? `, and give ${name} its secret` : ""}`);
  if ((options.dryRun || (isBatch && options.apply)) && !(await confirm(plan, options))) return;

  const written: HostConfig[] = [];
  for (const [index, config] of due.entries()) {
    const { name, target } = config;
    const count = isBatch ? `[${index + 1}/${due.length}] ` : "";
    try {
      await writeConfig(config, options.apply ? kube : undefined);
    } catch (error) {
      if (!isBatch) throw error;
      remark(`${count}${name} failed: ${describeError(error)}`);
      continue;
    }
    written.push(config);
    remark(
      `${count}Wrote ${target}. Whoever reads it can join as ${name} until the host has, so give it to that host alone.`,
    );
    if (options.apply) print(`host/${name} expects the new secret`);
  }
  if (!options.apply && written.length > 0) printHosts(written, isBatch, options.output);
  const failed = due.filter((one) => !written.includes(one)).map(({ name }) => name);
  if (failed.length > 0) throw new Error(`cannot finish ${failed.length} of ${due.length} hosts: ${someOf(failed)}`);
}

function isKept({ target }: HostConfig, { force }: IgnitionOptions): boolean {
  return !force && existsSync(target);
}

function configFor(name: string, pointer: string, options: IgnitionOptions): HostConfig {
  const hostname = options.hostname
    ? hostnameFor(name, options.hostname === true ? name : options.hostname)
    : undefined;
  const secret = randomBytes(SECRET_BYTES).toString("base64url");
  const text = withHostFiles(pointer, options.from, { secret, hostname });
  return { name, target: options.to ?? `${name}.ign`, text, match: { secretHash: hashSecret(secret) } };
}

/** The Host changes only once the secret is on disk, and an earlier file goes only once the Host has changed. */
function writeConfig(config: HostConfig, kube: Kube | undefined): Promise<void> {
  const { name, target, text } = config;
  const draft = `${target}.${process.pid}.tmp`;
  const write = async () => {
    writeFileSync(draft, text, { mode: 0o600, flag: "wx", flush: true });
    if (kube !== undefined) await applySecret(kube, config);
    renameSync(draft, target);
  };
  return withCleanUp(write, (isInterrupted) => {
    rmSync(draft, { force: true });
    if (isInterrupted)
      remark(`Interrupted. ${name} may now expect a secret that no file holds: run the command again.`);
  });
}

function printHosts(configs: readonly HostConfig[], asList: boolean, format: DataFormat): void {
  const items = configs.map(({ name, match }) => ({
    apiVersion: API_VERSION,
    kind: "Host",
    metadata: { name },
    spec: { match },
  }));
  printData(asList ? { apiVersion: "v1", kind: "List", items } : items[0], format);
  // Under oc's usual manager, applying this part of a Host would remove the fields that oc applied earlier.
  remark(
    'Next: apply this output with "oc apply --server-side --force-conflicts --field-manager=join-secret",',
    "      or, before day 1, put each secretHash in the inventory.",
  );
}

async function hostName(text: string): Promise<string> {
  const { BadCell, CELL_READERS } = await import("../../inventory/cells.ts");
  try {
    return CELL_READERS.name(text);
  } catch (error) {
    throw error instanceof BadCell ? new InputError(error.message) : error;
  }
}

function hostnameFor(host: string, text: string): string {
  const hostname = parseDnsName(text);
  if (hostname === undefined || hostname.length > MAX_HOSTNAME_LENGTH) {
    throw new InputError(`--hostname "${text}" must be a DNS name of at most ${MAX_HOSTNAME_LENGTH} characters`);
  }
  if (hostname === host || firstLabel(hostname) === host) return hostname;
  throw new InputError(`the Host ${host} would not accept the hostname ${hostname}: use ${host} or ${host}.DOMAIN`);
}

async function applySecret(kube: Kube, { name, match }: HostConfig): Promise<void> {
  const config = await kube.get(CONFIGS, { name: CONFIG_NAME });
  const stored = await retryOnConflict(async () => {
    const patched = await kube.patch(HOSTS, { name }, { spec: { match } }).catch(ignoring(404));
    if (patched !== undefined) return patched;
    const machines = await machineKindOf(kube);
    const { metadata, spec } = newHost(name, await kube.get(machines, { name, namespace: machines.namespace }));
    return kube.create(HOSTS, { metadata, spec: { ...spec, match } });
  });
  if (pinOf(stateOf({ host: stored })))
    warn([`${name} has joined before: a new install of it also needs "rollcall replace ${name}"`]);
  if (config?.spec?.admitBy?.includes("Secret") === false)
    warn(["the secret admits nobody until you add Secret to admitBy in the RollcallConfig"]);
}
