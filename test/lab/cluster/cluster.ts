import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CURRENT_VERSION, type Version } from "../support/binaries.ts";
import { freePort } from "../support/ports.ts";
import { type LabProcess, startProcess } from "../support/processes.ts";
import { type CertificateOptions, createAuthority, issueCertificate } from "./certificates.ts";
import { Client, type Credential, type Json } from "./client.ts";
import { controlPlaneCommands } from "./control-plane.ts";
import { kubeconfigText } from "./kubeconfig.ts";
import { createObjects, readManifests } from "./manifests.ts";
import { BOOTSTRAPPER, CLUSTER_DOMAIN, installOpenShift } from "./openshift.ts";

export interface ClusterOptions {
  /** Default: "1.34". */
  readonly version?: Version;
  /** Whether the Infrastructure, Network and ClusterVersion objects exist. Default: true. */
  readonly openshift?: boolean;
  /** Whether those three have OpenShift's own schemas, where these are at hand. Default: false. */
  readonly allRealSchemas?: boolean;
  /** Default: 127.0.0.1. Lab machines need no other: their network relays to it. */
  readonly bindAddress?: string;
  /** Whether etcd holds every kind as JSON, for a test that reads it. Default: false. */
  readonly storesJson?: boolean;
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** Where lab machines find the API. */
export const API_ON_NETWORK = { name: `api-int.${CLUSTER_DOMAIN}`, ipv4: "192.0.2.1", ipv6: "2001:db8::1", port: 6443 };

const START = { timeoutMs: 90_000, intervalMs: 100 };
const TOKEN_LIFETIME_SECONDS = 24 * 60 * 60;

/** Starts etcd, kube-apiserver and kube-controller-manager, and resolves once all three work. */
export async function startCluster(options: ClusterOptions = {}) {
  const { version = CURRENT_VERSION, openshift = true, bindAddress = "127.0.0.1" } = options;
  const dir = await mkdtemp(join(tmpdir(), "rollcall-cluster-"));
  const port = await freePort();
  const host = ["0.0.0.0", "::"].includes(bindAddress) ? "127.0.0.1" : bindAddress;
  const url = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;

  // Two authorities, as on OpenShift: the one in kubeconfigs does not sign kubelet's certificates.
  const servingAuthority = createAuthority("lab-serving-ca");
  const signer = createAuthority("lab-csr-signer");
  const caPem = servingAuthority.cert;
  const dnsNames = ["localhost", `api.${CLUSTER_DOMAIN}`, API_ON_NETWORK.name];
  const ipAddresses = [host, API_ON_NETWORK.ipv4, API_ON_NETWORK.ipv6];
  const serving = issueCertificate({ commonName: "kube-apiserver", dnsNames, ipAddresses }, servingAuthority);

  const issueClientCertificate = (subject: CertificateOptions) => issueCertificate(subject, signer);
  const clientFor = (credential: Credential) => new Client(url, caPem, credential);
  function kubeconfigFor(credential: Credential, server = url): string {
    const path = join(dir, `${randomUUID()}.kubeconfig`);
    writeFileSync(path, kubeconfigText(server, caPem, credential), { mode: 0o600 });
    return path;
  }
  const adminCredential = issueClientCertificate({ commonName: "system:admin", groups: ["system:masters"] });
  const admin = clientFor(adminCredential);
  const adminKubeconfig = kubeconfigFor(adminCredential);

  const commands = await controlPlaneCommands({
    dir,
    version,
    bindAddress,
    port,
    serving,
    signer,
    caPem,
    kubeconfig: adminKubeconfig,
  });
  if (options.storesJson) commands.apiServer.push("--storage-media-type=application/json");
  const running: Partial<Record<"etcd" | "apiServer" | "controllerManager", LabProcess>> = {};

  async function startApiServer(): Promise<void> {
    running.apiServer = startProcess(commands.apiServer);
    await running.apiServer.until(() => admin.get("/readyz"), START);
  }

  async function stopApiServer(): Promise<void> {
    await running.apiServer?.stop("SIGKILL");
    admin.close();
  }

  async function stop(): Promise<void> {
    await Promise.all(Object.values(running).map((child) => child.stop("SIGKILL")));
    admin.close();
    await rm(dir, { recursive: true, force: true });
  }

  async function etcdCall(path: string, body: object): Promise<Json> {
    const response = await fetch(`${commands.etcdUrl}/v3/kv/${path}`, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`etcd refused ${path}: ${await response.text()}`);
    return response.json();
  }

  async function startEtcd(): Promise<void> {
    running.etcd = startProcess(commands.etcd);
    await running.etcd.until(() => etcdCall("range", { key: btoa("/") }), START);
  }

  async function serviceAccountToken(namespace: string, name: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    return (await admin.create(path, { spec: { expirationSeconds: TOKEN_LIFETIME_SECONDS } })).status.token;
  }

  try {
    await startEtcd();
    await startApiServer();
    running.controllerManager = startProcess(commands.controllerManager);
    await installOpenShift(admin, { withConfig: openshift, allReal: options.allRealSchemas });
    await running.controllerManager.until(
      async () => assert.ok(await admin.get("/api/v1/namespaces/default/serviceaccounts/default")),
      START,
    );
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    url,
    caPem,
    /** The authority of client certificates, and of kubelet's serving certificates. */
    signerPem: signer.cert,
    etcdUrl: commands.etcdUrl,
    dir,
    version,
    admin,
    adminKubeconfig,
    kubeconfigFor,
    clientFor,
    serviceAccountToken,
    issueClientCertificate,
    processes: running,
    startApiServer,
    stopApiServer,
    stop,

    /** What /etc/kubernetes/kubeconfig holds: a token from the cluster, or a certificate from the bootstrap node. */
    async bootstrapCredential(form: "token" | "certificate" = "token"): Promise<Credential> {
      const { namespace, name } = BOOTSTRAPPER;
      if (form === "token") return { token: await serviceAccountToken(namespace, name) };
      const groups = [`system:serviceaccounts:${namespace}`, "system:serviceaccounts"];
      return issueClientCertificate({ commonName: `system:serviceaccount:${namespace}:${name}`, groups });
    },

    /** As the installer does: sorted, one object a file, create only, retrying. */
    async createFromDirectory(folder: string): Promise<void> {
      await createObjects(admin, await readManifests(folder));
    },

    async restartApiServer(): Promise<void> {
      await stopApiServer();
      await startApiServer();
    },

    /** Copies etcd's files as a crash would leave them, and gives the copy's folder. */
    async backUpEtcd(): Promise<string> {
      const backup = await mkdtemp(join(dir, "backup-"));
      running.etcd?.signal("SIGSTOP");
      await cp(commands.etcdDir, backup, { recursive: true }).finally(() => running.etcd?.signal("SIGCONT"));
      return backup;
    },

    /** Takes etcd back to a backup, its revision included, and restarts the API server on it. */
    async restoreEtcd(backup: string): Promise<void> {
      await stopApiServer();
      await running.etcd?.stop("SIGKILL");
      await rm(commands.etcdDir, { recursive: true });
      await cp(backup, commands.etcdDir, { recursive: true });
      await startEtcd();
      await startApiServer();
    },

    /** Writes outside Kubernetes' keys until etcd has reached the revision, as a busy cluster would. */
    async advanceEtcdTo(revision: number): Promise<void> {
      while (Number((await etcdCall("put", { key: btoa("/lab/filler") })).header.revision) < revision);
    },

    /** Drops etcd's history. The API server's watch cache keeps its own until `restartApiServer`. */
    async compactEtcd(): Promise<void> {
      const { header } = await etcdCall("put", { key: btoa("/lab/compaction") });
      await etcdCall("compaction", { revision: header.revision, physical: true });
    },

    /** Finished requests by anyone since the API server started, under keys like "PATCH machines/status". */
    async apiRequestCounts(): Promise<Record<string, number>> {
      const counts: Record<string, number> = {};
      const metrics: string = await admin.get("/metrics");
      for (const [, labels, count] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
        const label = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(labels!)?.[1];
        if (!label("resource")) continue;
        const key = `${label("verb")} ${[label("resource"), label("subresource")].filter(Boolean).join("/")}`;
        counts[key] = (counts[key] ?? 0) + Number(count);
      }
      return counts;
    },
  };
}
