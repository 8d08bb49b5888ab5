/** What an installer's directory says about the cluster that it will make. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../api/input-error.ts";
import { FILE_HEADER } from "../../install/plan/rendered-files.ts";
import { digestSourcesOf, installConfigOf, versionOf } from "../../install/site/ztp.ts";
import { decodeText } from "../../text/decode.ts";
import { dig, isMapping, scalarText, yamlDocuments } from "../../text/yaml.ts";
import { readTextFile } from "../ui/input-file.ts";

interface InstallConfigFile {
  readonly path: string;
  readonly document: unknown;
  /** It is the copy that `create manifests` made. */
  readonly isConsumed: boolean;
}

export interface InstallerDirectory {
  /** With none, this is no installer's directory, but a folder for GitOps. */
  readonly installConfig: InstallConfigFile | undefined;
  /** The operator's own manifests that move OVN's ranges, configure mirrors or restrict registries. */
  readonly manifests: readonly unknown[];
  /** From the installer's log, once it has run here, or else from the release image's tag. */
  readonly version: string | undefined;
  readonly isAgentBased: boolean;
  /** The files that an earlier attempt left here. */
  readonly leftovers: readonly string[];
}

const MAX_CONFIG_BYTES = 4 * 1024 * 1024;
const STATE_FILE = ".openshift_install_state.json";
const ZTP_FOLDER = "cluster-manifests";

/** The Ignition configs, images and PXE files that the installer builds, for any architecture. */
const BUILT = [
  /^(bootstrap|bootstrap-in-place-for-live-iso|master|arbiter|worker)\.ign$/,
  /^(agent\.\w+|agentconfig\.noarch|imagebasedconfig)\.iso$/,
  /^boot-artifacts$/,
];
/** The state file holds one of these assets once they are built, even if the files have been moved away since. */
const BUILT_ASSET = /"\*(bootstrap\.(Bootstrap|SingleNodeBootstrapInPlace)|image\.Ignition)" *:/;

export async function readInstallerDirectory(dir: string): Promise<InstallerDirectory> {
  if (statSync(dir, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new InputError(`--dir ${dir} is a file: pass the directory that holds install-config.yaml`);
  }
  // Building consumes the install config, so one that is here belongs to a new attempt.
  const installConfig = (await installConfigIn(dir)) ?? (await ztpConfigIn(dir));
  const built = builtIn(dir);
  if (installConfig === undefined && built[0] !== undefined) {
    const evidence = built[0] === STATE_FILE ? "shows that the boot files are" : "is";
    throw new InputError(
      `${join(dir, built[0])} ${evidence} already made, so the installer would not pick up new files: start again ` +
        'from install-config.yaml in an empty directory, or run "rollcall install" once the cluster is up',
    );
  }
  const runs = [...installersText(dir, ".openshift_install.log").matchAll(/OpenShift Installer v?(\d+\.\d+)/g)];
  return {
    installConfig,
    manifests: manifestsIn(dir),
    version: runs.at(-1)?.[1] ?? versionOf(await documentIn(join(dir, ZTP_FOLDER, "cluster-image-set.yaml"))),
    isAgentBased: ["agent-config.yaml", ZTP_FOLDER].some((name) => existsSync(join(dir, name))),
    leftovers: built,
  };
}

function builtIn(dir: string): string[] {
  const files = namesIn(dir).filter((name) => BUILT.some((pattern) => pattern.test(name)));
  return BUILT_ASSET.test(installersText(dir, STATE_FILE)) ? [...files, STATE_FILE] : files;
}

async function installConfigIn(dir: string): Promise<InstallConfigFile | undefined> {
  const [own, consumed] = [join(dir, "install-config.yaml"), join(dir, "manifests", "cluster-config.yaml")];
  const path = [own, consumed].find((each) => existsSync(each));
  if (path === undefined) return undefined;
  const isConsumed = path === consumed;
  let document = await documentIn(path);
  if (isConsumed) [document] = yamlDocuments(scalarText(dig(document, "data", "install-config")) ?? "", path);
  if (!isMapping(document)) throw new InputError(`${path} holds no install config`);
  return { path, document, isConsumed };
}

/** Beside an install config these do not count: the installer makes them anew from it. */
async function ztpConfigIn(dir: string): Promise<InstallConfigFile | undefined> {
  const [path, mirrors] = [join(dir, ZTP_FOLDER, "agent-cluster-install.yaml"), join(dir, "mirror", "registries.conf")];
  if (!existsSync(path)) return undefined;
  const imageDigestSources = existsSync(mirrors)
    ? digestSourcesOf(await readTextFile(mirrors, MAX_CONFIG_BYTES), mirrors)
    : [];
  const document = { ...installConfigOf(await documentIn(path), path), imageDigestSources };
  return { path, document, isConsumed: false };
}

function manifestsIn(dir: string): unknown[] {
  const paths = ["manifests", "openshift"]
    .flatMap((folder) => namesIn(join(dir, folder)).map((name) => join(dir, folder, name)))
    .filter((path) => /\.(ya?ml|json)$/.test(path) && statSync(path).isFile());
  return paths.flatMap((path) => {
    const text = decodeText(readFileSync(path));
    const matters = !text.startsWith(FILE_HEADER) && /\bkind"?: *["']?(Network|Image(\w+(Set|Policy))?)\b/.test(text);
    return matters ? yamlDocuments(text, path) : [];
  });
}

function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).toSorted() : [];
}

function installersText(dir: string, name: string): string {
  return existsSync(join(dir, name)) ? readFileSync(join(dir, name), "utf8") : "";
}

async function documentIn(path: string): Promise<unknown> {
  return existsSync(path) ? yamlDocuments(await readTextFile(path, MAX_CONFIG_BYTES), path)[0] : undefined;
}
