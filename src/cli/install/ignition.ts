import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import type { Command } from "commander";
import { CONFIGS } from "../../api/config.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import { API_VERSION, CONFIG_NAME } from "../../api/names.ts";
import { pinOf, stateOf } from "../../host/state.ts";
import { withHostFiles } from "../../install/manifests/pointer-config.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { firstLabel, parseDnsName } from "../../net/dns-name.ts";
import { hashSecret } from "../../pki/keys.ts";
import { withCleanUp } from "../../runtime/exit.ts";
import { clusterOf, command } from "../ui/command.ts";
import { readInputFile } from "../ui/input-file.ts";
import { type DataFormat, outputOption, print, printData, remark, warn } from "../ui/terminal.ts";

interface IgnitionOptions {
  readonly from: string;
  readonly to?: string;
  readonly hostname?: string | true;
  readonly apply?: boolean;
  readonly force?: boolean;
  readonly output: DataFormat;
}

const MAX_CONFIG_BYTES = 16 * 1024 * 1024;
const SECRET_BYTES = 32;
const MAX_HOSTNAME_LENGTH = 64;

export function ignitionCommand(): Command {
  return command("ignition <host>", "Write one host's Ignition config, with a one-time join secret", [
    "rollcall ignition w07 --from worker.ign --apply",
    "rollcall ignition w07 --from worker.ign --hostname w07.example.com > w07-host.yaml",
  ])
    .requiredOption("--from <file>", "the installer's pointer config, such as worker.ign")
    .option("--to <file>", "where to write the config (default: <host>.ign)")
    .option("--hostname [name]", "also set the hostname: this name, or else the Host's")
    .option("--apply", "give the Host in the cluster the secret's hash, instead of printing the Host")
    .option("--force", "replace the file if it exists")
    .addOption(outputOption("yaml", "json").default("yaml"))
    .action(run);
}

async function run(given: string, options: IgnitionOptions, running: Command): Promise<void> {
  const name = await hostName(given);
  const hostname = options.hostname
    ? hostnameFor(name, options.hostname === true ? name : options.hostname)
    : undefined;
  const target = options.to ?? `${name}.ign`;
  if (existsSync(target) && !options.force) {
    throw new InputError(`${target} exists, and may hold a secret that is in use: pass --force to replace it`);
  }
  const secret = randomBytes(SECRET_BYTES).toString("base64url");
  const pointer = new TextDecoder().decode(await readInputFile(options.from, MAX_CONFIG_BYTES));
  const config = withHostFiles(pointer, options.from, { secret, hostname });
  const spec = { match: { secretHash: hashSecret(secret) } };
  const host = { apiVersion: API_VERSION, kind: "Host", metadata: { name }, spec };

  // The Host changes only once the secret is on disk, and an earlier file goes only once the Host has changed.
  const draft = `${target}.${process.pid}.tmp`;
  const write = async () => {
    writeFileSync(draft, config, { mode: 0o600, flag: "wx", flush: true });
    if (options.apply) await applySecret(clusterOf(running), host);
    renameSync(draft, target);
  };
  await withCleanUp(write, (isInterrupted) => {
    rmSync(draft, { force: true });
    if (isInterrupted)
      remark(`Interrupted. ${name} may now expect a secret that no file holds: run the command again.`);
  });

  remark(`Wrote ${target}. Whoever reads it can join as ${name} until the host has, so give it to that host alone.`);
  if (options.apply) return print(`host/${name} expects the new secret`);
  printData(host, options.output);
  // Under oc's usual manager, applying this part of a Host would remove the fields that oc applied earlier.
  remark(
    'Next: apply this Host with "oc apply --server-side --force-conflicts --field-manager=join-secret",',
    "      or, before day 1, put its secretHash in the inventory.",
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
  throw new InputError(`the Host ${host} would not accept the hostname ${hostname}: use ${host}, or it under a domain`);
}

async function applySecret(kube: Kube, host: Host): Promise<void> {
  const config = await kube.get(CONFIGS, { name: CONFIG_NAME });
  const stored =
    (await kube.create(HOSTS, host).catch(ignoring(409))) ??
    (await kube.patch(HOSTS, host.metadata, { spec: host.spec }));
  const { name } = host.metadata;
  if (pinOf(stateOf({ host: stored })))
    warn([`${name} has joined before: a new install of it also needs "rollcall replace ${name}"`]);
  if (config?.spec?.admitBy?.includes("Secret") === false) warn(["the secret admits nobody until admitBy has Secret"]);
}
