import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { kubernetesBinary, type Version } from "../support/binaries.ts";
import { freePort } from "../support/ports.ts";
import { runProcess } from "../support/processes.ts";
import { type Authority, generateKey, type KeyPair } from "./certificates.ts";

export interface ControlPlaneOptions {
  readonly dir: string;
  readonly version: Version;
  readonly bindAddress: string;
  readonly port: number;
  readonly serving: KeyPair;
  /** Signs kubelet's certificates, and is trusted for clients. */
  readonly signer: Authority;
  readonly caPem: string;
  readonly kubeconfig: string;
}

function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

/** Writes the control plane's key files into `dir`, and returns its three command lines. */
export async function controlPlaneCommands(options: ControlPlaneOptions) {
  const { dir, version } = options;
  const save = async (name: string, content: string) => {
    await writeFile(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  };
  const accountKey = await save("service-account.key", generateKey().key);
  const signerCert = await save("signer.crt", options.signer.cert);
  const etcdUrl = `http://127.0.0.1:${await freePort()}`;
  const etcdDir = join(dir, "etcd");
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const etcd = await kubernetesBinary("etcd", version);
  const canSkipFsync = (await runProcess([etcd, "--unsafe-no-fsync", "--version"])).exitCode === 0;

  const etcdFlags = flags({
    "data-dir": etcdDir,
    "listen-client-urls": etcdUrl,
    "advertise-client-urls": etcdUrl,
    "listen-peer-urls": peerUrl,
    "initial-advertise-peer-urls": peerUrl,
    "initial-cluster": `default=${peerUrl}`,
    // A lone member still waits for an election before it serves.
    "heartbeat-interval": 20,
    "election-timeout": 100,
    ...(canSkipFsync && { "unsafe-no-fsync": true }),
  });
  const apiServerFlags = flags({
    "etcd-servers": etcdUrl,
    "bind-address": options.bindAddress,
    "secure-port": options.port,
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "service-cluster-ip-range": "172.30.0.0/16",
    "tls-cert-file": await save("serving.crt", options.serving.cert),
    "tls-private-key-file": await save("serving.key", options.serving.key),
    "client-ca-file": signerCert,
    "authorization-mode": "Node,RBAC",
    // OpenShift enables both; the second makes ownerReferences need rights of their own.
    "enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": accountKey,
    "service-account-signing-key-file": accountKey,
  });
  const controllerManagerFlags = flags({
    kubeconfig: options.kubeconfig,
    "secure-port": 0,
    "leader-elect": false,
    controllers: "csrsigning,csrapproving,serviceaccount,serviceaccount-token,garbagecollector,namespace",
    "cluster-signing-cert-file": signerCert,
    "cluster-signing-key-file": await save("signer.key", options.signer.key),
    "service-account-private-key-file": accountKey,
    "root-ca-file": await save("ca.crt", options.caPem),
    // OpenShift's values. The default of 20 requests a second would throttle signing.
    "cluster-signing-duration": "720h",
    "kube-api-qps": 150,
    "kube-api-burst": 300,
  });
  return {
    etcdUrl,
    etcdDir,
    etcd: [etcd, ...etcdFlags],
    apiServer: [await kubernetesBinary("kube-apiserver", version), ...apiServerFlags],
    controllerManager: [await kubernetesBinary("kube-controller-manager", version), ...controllerManagerFlags],
  };
}
