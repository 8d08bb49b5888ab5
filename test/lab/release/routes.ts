/** The two documented ways to install and to upgrade. Each takes the CLI of either version. */
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Json } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { readManifests } from "../cluster/manifests.ts";
import { kubernetesBinary } from "../support/binaries.ts";
import { eventually } from "../support/eventually.ts";
import { mustRun } from "../support/processes.ts";

type Cli = (...args: string[]) => Promise<string>;

export interface Route {
  install(cli: Cli, inventory: string): Promise<void>;
  upgrade(cli: Cli, inventory: string): Promise<void>;
}

const SETTINGS = ["--host-pools", "--machine-network=10.1.0.0/16"];

export async function kubectl(cluster: Cluster, ...args: string[]): Promise<string> {
  const own = [`--kubeconfig=${cluster.adminKubeconfig}`, `--cache-dir=${join(cluster.dir, "kubectl")}`];
  return mustRun([await kubernetesBinary("kubectl"), ...own, ...args]);
}

/** An upgrade repeats no setting, since `install` promises to keep them. */
export function byInstall(): Route {
  return {
    async install(cli, inventory) {
      await cli("install", ...SETTINGS);
      await cli("inventory", "apply", inventory);
    },
    async upgrade(cli) {
      await cli("install", "--yes");
    },
  };
}

/** As Argo CD syncs: server-side, with force, again until the CRDs are served, and pruning what has left Git. */
export function byGitOps(cluster: Cluster): Route {
  let synced: string | undefined;

  async function sync(cli: Cli, inventory: string): Promise<void> {
    const dir = await mkdtemp(join(cluster.dir, "gitops-"));
    await cli("render", `--dir=${dir}`, `--inventory=${inventory}`, ...SETTINGS);
    const folder = join(dir, "openshift");
    await eventually(() => kubectl(cluster, "apply", "--server-side", "--force-conflicts", `--filename=${folder}`));
    if (synced !== undefined) await prune(synced, folder);
    synced = folder;
  }

  async function prune(before: string, after: string): Promise<void> {
    const kept = new Set((await readManifests(after)).map(identityOf));
    for (const object of await readManifests(before)) {
      if (kept.has(identityOf(object))) continue;
      const { name, namespace = "default" } = object.metadata;
      await kubectl(cluster, "delete", object.kind, name, `--namespace=${namespace}`);
    }
  }

  return { install: sync, upgrade: sync };
}

function identityOf({ kind, metadata }: Json): string {
  return `${kind} ${metadata.namespace}/${metadata.name}`;
}
