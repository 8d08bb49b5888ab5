import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { cached } from "./cache.ts";
import { mustRun } from "./processes.ts";
import { downloadRelease, PROJECT_SITES, type ReleaseSites } from "./release-files.ts";
import { findConda } from "./requirements.ts";

/** The current version, the oldest that the agent supports, and the oldest that the controller does. */
export const RELEASES = { "1.34": "1.34.3", "1.30": "1.30.3", "1.24": "1.24.3" } as const;
export type Version = keyof typeof RELEASES;
export const CURRENT_VERSION = "1.34";

export type KubernetesProgram = "etcd" | "kube-apiserver" | "kube-controller-manager" | "kubelet" | "kubectl";

/** The oldest build that conda-forge has of the oldest Node that package.json's `engines` allows. */
export const OLDEST_NODE = "nodejs=20.19.3";

/** The packages that `condaTool` serves. Tests run with no network, so these are fetched before they start. */
export const CONDA_TOOLS = ["oauth2-proxy", "openshift-cli", "kubernetes-client", OLDEST_NODE] as const;

async function condaCreate(prefix: string, packages: string[]): Promise<void> {
  const conda = findConda();
  if (conda === undefined) throw new Error(`cannot fetch ${packages.join(", ")}: install micromamba, mamba or conda`);
  await mustRun([conda, "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages]);
}

async function fetchKubernetes(prefix: string, release: string, sites: ReleaseSites): Promise<void> {
  try {
    await condaCreate(prefix, [`kubernetes-server=${release}`, `kubernetes-client=${release}`, "etcd"]);
  } catch (error) {
    // Kubernetes publishes its servers for Linux only.
    if (process.platform !== "linux") throw error;
    if (findConda() !== undefined) process.stderr.write(`${String(error)}\nUsing the projects' release files.\n`);
    await rm(prefix, { recursive: true, force: true });
    await downloadRelease(release, join(prefix, "bin"), sites);
  }
}

/**
 * The program's path: in KUBEBUILDER_ASSETS, else in the cache, which is filled from conda-forge or else from the
 * projects' releases. KUBEBUILDER_ASSETS stands for the current version only, and need not hold every program.
 */
export async function kubernetesBinary(
  program: KubernetesProgram,
  version: Version = CURRENT_VERSION,
  sites = PROJECT_SITES,
): Promise<string> {
  const assets = process.env.KUBEBUILDER_ASSETS;
  if (assets && version === CURRENT_VERSION && existsSync(join(assets, program))) return join(assets, program);

  const release = RELEASES[version];
  const prefix = await cached(`kubernetes-${release}`, (folder) => fetchKubernetes(folder, release, sites));
  return join(prefix, "bin", program);
}

/** The path of a program from conda-forge, as in `condaTool("openshift-cli", "oc")`. */
export async function condaTool(pkg: (typeof CONDA_TOOLS)[number], bin: string): Promise<string> {
  if (pkg === "kubernetes-client") return kubernetesBinary("kubectl");
  return join(await cached(pkg.replace("=", "-"), (prefix) => condaCreate(prefix, [pkg])), "bin", bin);
}
