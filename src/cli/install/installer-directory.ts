/** What an installer's directory says about the cluster that it will make. */
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../api/input-error.ts";
import { FILE_HEADER } from "../../install/plan/rendered-files.ts";
import { dig, isMapping, scalarText, yamlDocuments } from "../../text/yaml.ts";
import { readInputFile } from "../ui/input-file.ts";

export interface InstallerDirectory {
  readonly installConfig?: { readonly path: string; readonly document: unknown } | undefined;
  /** The operator's own manifests that move OVN's ranges or configure mirrors. */
  readonly manifests: readonly unknown[];
  /** From the installer's log, once it has run here. */
  readonly version: string | undefined;
  readonly isAgentBased: boolean;
}

const MAX_CONFIG_BYTES = 4 * 1024 * 1024;
/** What `create ignition-configs`, `agent create pxe-files` and `agent create image` leave behind. */
const BUILT = ["bootstrap.ign", "boot-artifacts", "agent.x86_64.iso", "agent.aarch64.iso"];

export async function readInstallerDirectory(dir: string): Promise<InstallerDirectory> {
  if (statSync(dir, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new InputError(`--dir ${dir} is a file: pass the directory that holds install-config.yaml`);
  }
  // Making the Ignition configs consumes the install config, so one that is here belongs to a new attempt.
  const installConfig = await installConfigIn(dir);
  const built = BUILT.find((name) => existsSync(join(dir, name)));
  if (installConfig === undefined && built !== undefined) {
    throw new InputError(
      `${join(dir, built)} is already made, so the installer would not pick up new files: start again from ` +
        'install-config.yaml in an empty directory, or run "rollcall install" once the cluster is up',
    );
  }
  const log = join(dir, ".openshift_install.log");
  const runs = existsSync(log) ? [...readFileSync(log, "utf8").matchAll(/OpenShift Installer v?(4\.\d+)/g)] : [];
  return {
    installConfig,
    manifests: ["manifests", "openshift"].flatMap((folder) => manifestsIn(join(dir, folder))),
    version: runs.at(-1)?.[1],
    isAgentBased: ["agent-config.yaml", "cluster-manifests"].some((name) => existsSync(join(dir, name))),
  };
}

async function installConfigIn(dir: string): Promise<InstallerDirectory["installConfig"]> {
  const [own, consumed] = [join(dir, "install-config.yaml"), join(dir, "manifests", "cluster-config.yaml")];
  const path = [own, consumed].find((each) => existsSync(each));
  if (path === undefined) return undefined;
  let [document] = yamlDocuments(new TextDecoder().decode(await readInputFile(path, MAX_CONFIG_BYTES)), path);
  if (path === consumed) [document] = yamlDocuments(scalarText(dig(document, "data", "install-config")) ?? "", path);
  if (!isMapping(document)) throw new InputError(`${path} holds no install config`);
  return { path, document };
}

function manifestsIn(folder: string): unknown[] {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => /\.(ya?ml|json)$/.test(name)) : [];
  return names.toSorted().flatMap((name) => {
    const path = join(folder, name);
    const text = statSync(path).isFile() ? readFileSync(path, "utf8") : "";
    const matters = !text.startsWith(FILE_HEADER) && /\bkind"?: *["']?(Network|Image\w+(Set|Policy))\b/.test(text);
    return matters ? yamlDocuments(text, path) : [];
  });
}
