import type { BootedHost } from "../lab/boot/booted-host.ts";
import type { Json } from "../lab/cluster/client.ts";
import { API_ON_NETWORK, type Cluster } from "../lab/cluster/cluster.ts";

/** The kind of user ID that OpenShift assigns. No image knows it. */
export const ASSIGNED_UID = 1_000_680_000;

const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";

/**
 * Runs one replica of the rendered Deployment with podman, since the lab has no scheduler or pod network. Its image,
 * command, bundle and account all come from the cluster. Returns the container's spec.
 */
export async function startControllerPod(cluster: Cluster, host: BootedHost): Promise<Json> {
  const namespace = "rollcall";
  const deployment = await cluster.admin.get(`/apis/apps/v1/namespaces/${namespace}/deployments/controller`);
  const pod = deployment.spec.template.spec;
  const [container] = pod.containers;

  const token = await cluster.serviceAccountToken(namespace, pod.serviceAccountName);
  const mounts: [string, Record<string, string>][] = [[ACCOUNT_FOLDER, { token, namespace, "ca.crt": cluster.caPem }]];
  for (const { name, mountPath } of container.volumeMounts) {
    const { configMap } = pod.volumes.find((volume: Json) => volume.name === name);
    mounts.push([
      mountPath,
      (await cluster.admin.get(`/api/v1/namespaces/${namespace}/configmaps/${configMap.name}`)).data,
    ]);
  }
  for (const [folder, files] of mounts) {
    for (const [name, text] of Object.entries(files)) await host.replaceFile(`/run/pod${folder}/${name}`, text);
  }

  const env = [
    { name: "KUBERNETES_SERVICE_HOST", value: API_ON_NETWORK.ipv4 },
    { name: "KUBERNETES_SERVICE_PORT", value: API_ON_NETWORK.port },
    ...(container.env ?? []),
  ];
  const podman = [
    ["podman", "run", "--rm", "--replace", "--name=controller", "--pull=never", "--network=host", "--log-driver=none"],
    [`--user=${ASSIGNED_UID}:0`, "--read-only", "--read-only-tmpfs=false", "--cap-drop=all"],
    ["--security-opt=no-new-privileges", `--entrypoint=${JSON.stringify(container.command)}`],
    mounts.map(([folder]) => `--volume=/run/pod${folder}:${folder}:ro`),
    env.map(({ name, value }) => `--env=${name}=${value}`),
    [container.image, ...container.args],
  ];
  await host.mustRun("systemd-run", "--unit=controller-pod", ...podman.flat());
  return container;
}
