/** Runs a program as a restricted pod would: with a user ID that has no name, no privileges and a read-only root. */
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Json } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { IN_POOLS, POOL_DEPLOYMENTS } from "../cluster/pools.ts";
import { writeFiles } from "../hosts/host-files.ts";
import type { Namespaces } from "../hosts/namespaces.ts";
import type { LabProcess } from "../support/processes.ts";

export interface Confinement {
  /** By their paths, which lie under /run. Root owns them, as it owns those of a volume. */
  readonly files: Record<string, string>;
  readonly writable: readonly string[];
  /** A program to put on the PATH. */
  readonly program?: string | undefined;
}

const CONFINE = `
  mount -t tmpfs tmpfs /run
  cp -r "$FILES/run/." /run && mkdir /run/bin && chmod -R a+rX /run
  [ -z "$PROGRAM" ] || install "$PROGRAM" /run/bin
  for folder in $WRITABLE; do mkdir -p -m 777 "$folder" && mount -t tmpfs tmpfs "$folder"; done
  for root in / /run; do mount -o remount,bind,ro "$root"; done
  cd /
  exec setpriv --reuid=1000650000 --regid=0 --clear-groups --no-new-privs --bounding-set=-all \\
    env -i PATH=/run/bin:/usr/sbin:/usr/bin:/bin "$@"`;

export async function runConfined(
  { dir }: Cluster,
  network: Namespaces,
  argv: readonly string[],
  { files, writable, program = "" }: Confinement,
): Promise<LabProcess> {
  const FILES = await mkdtemp(join(dir, "pod-"));
  await writeFiles(FILES, files);
  const env = { FILES, PROGRAM: program, WRITABLE: writable.join(" ") };
  return network.spawn(["unshare", "--mount", "sh", "-ec", CONFINE, "confine", ...argv], { env });
}

/** Starts a pool's service from what the controller wrote, and waits until its readiness probe would pass. */
export async function runService(
  cluster: Cluster,
  network: Namespaces,
  name: string,
  program?: string,
): Promise<LabProcess> {
  const { containers, volumes } = (await cluster.admin.get(`${POOL_DEPLOYMENTS}/${name}`)).spec.template.spec;
  const [{ command, args = [], volumeMounts, readinessProbe, ports }] = containers;
  const files: Record<string, string> = {};
  const writable: string[] = [];
  for (const { name: volume, mountPath } of volumeMounts) {
    const { configMap, secret, emptyDir } = volumes.find((each: Json) => each.name === volume);
    if (emptyDir) {
      writable.push(mountPath);
      continue;
    }
    const path = configMap ? `configmaps/${configMap.name}` : `secrets/${secret.secretName}`;
    for (const [key, value] of Object.entries<string>((await cluster.admin.get(`${IN_POOLS}/${path}`)).data)) {
      files[`${mountPath}/${key}`] = secret ? atob(value) : value;
    }
  }
  const pod = await runConfined(cluster, network, [...command, ...args], { files, writable, program });
  const { httpGet, tcpSocket } = readinessProbe;
  const port = ports.find((each: Json) => each.name === tcpSocket?.port)?.containerPort;
  const probe = httpGet
    ? ["curl", "-fsS", "--noproxy", "*", `http://127.0.0.1:${httpGet.port}${httpGet.path}`]
    : ["bash", "-c", `: < /dev/tcp/127.0.0.1/${port}`];
  await pod.until(() => network.mustRun(probe));
  return pod;
}
