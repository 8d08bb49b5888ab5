import { createHash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { KeyPair } from "../cluster/certificates.ts";
import type { Client, Credential } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { eventually, type Patience } from "../support/eventually.ts";
import { fileCsr, type FiledCsr, nodeSubject } from "./kubelet-csrs.ts";

export { makeCsr } from "../cluster/certificates.ts";

export interface StandInOptions {
  readonly cluster: Cluster;
  /** The host's root folder, whose var/lib/kubelet/pki holds the certificates. */
  readonly root?: string;
  /** Used instead of the client certificate under `root`. */
  readonly credential?: Credential;
  readonly nodeName: string;
  readonly addresses: readonly string[];
  readonly labels?: Record<string, string>;
  readonly systemUUID?: string;
  /** Lists 50 images, which gives the Node the size that it has on a busy cluster. */
  readonly fullSize?: boolean;
}

function images(): object[] {
  return Array.from({ length: 50 }, (_, index) => ({
    names: [`registry.example.test/openshift/release@sha256:${createHash("sha256").update(`${index}`).digest("hex")}`],
    sizeBytes: 400_000_000 + index,
  }));
}

/** Makes kubelet's API calls and nothing else. It has no timer and no watch, so a thousand fit in one process. */
export class StandInKubelet {
  readonly #options: StandInOptions;
  #credential: Credential | undefined;
  #addresses: readonly string[];
  #client: Client | undefined;

  constructor(options: StandInOptions) {
    this.#options = options;
    this.#credential = options.credential;
    this.#addresses = options.addresses;
  }

  /** Registers the Node, trying again as kubelet does, and waits for its serving certificate. */
  async start(patience?: Patience): Promise<KeyPair> {
    const filed = await eventually(async () => {
      await this.register();
      return this.requestServingCertificate();
    }, patience);
    return filed.issued(patience);
  }

  /** Creates the Node, or takes over the one that exists, and reports Ready. */
  async register(): Promise<void> {
    const { nodeName, labels, systemUUID = randomUUID(), fullSize } = this.#options;
    const wellKnown = {
      "kubernetes.io/hostname": nodeName,
      "kubernetes.io/os": "linux",
      "kubernetes.io/arch": "amd64",
    };
    const capacity = { cpu: "64", memory: "263842304Ki", pods: "250" };
    const status = {
      addresses: this.#nodeAddresses(),
      conditions: readiness(true),
      capacity,
      allocatable: capacity,
      nodeInfo: { systemUUID, bootID: randomUUID(), kubeletVersion: `v${this.#options.cluster.version}.3` },
      ...(fullSize && { images: images() }),
    };
    const node = { metadata: { name: nodeName, labels: { ...wellKnown, ...labels } }, status };
    const reply = await (await this.#connect()).request("POST", "/api/v1/nodes", node);
    if (reply.status === 409) await this.#report(status);
    else if (reply.status !== 201) throw new Error(`cannot register ${nodeName}: ${reply.body.message}`);
  }

  /** Files the serving CSR. Its `issued()` also writes kubelet-server-current.pem. */
  async requestServingCertificate(): Promise<FiledCsr> {
    const { nodeName } = this.#options;
    const subject = { ...nodeSubject(nodeName), dnsNames: [nodeName], ipAddresses: this.#addresses };
    const { name, issued } = await fileCsr(await this.#connect(), "serving", subject);
    return { name, issued: async (patience) => this.#store("server", await issued(patience)) };
  }

  /** Files a client CSR with the bootstrap credential, as a kubelet without a certificate does. */
  async requestClientCertificate(bootstrap?: Credential): Promise<FiledCsr> {
    const { cluster, nodeName } = this.#options;
    const client = cluster.clientFor(bootstrap ?? (await cluster.bootstrapCredential()));
    const { name, issued } = await fileCsr(client, "client", nodeSubject(nodeName));
    const adopt = async (patience?: Patience) => {
      const pair = await issued(patience).finally(() => client.close());
      this.stop();
      this.#credential = pair;
      return this.#store("client", pair);
    };
    return { name, issued: adopt };
  }

  /** Changes the Node's addresses. A real kubelet would go on to `requestServingCertificate`. */
  async setAddresses(addresses: readonly string[]): Promise<void> {
    this.#addresses = addresses;
    await this.#report({ addresses: this.#nodeAddresses() });
  }

  async setReady(ready: boolean): Promise<void> {
    await this.#report({ conditions: readiness(ready) });
  }

  /** Drops the connection. The next call reads the certificate afresh, as a restarted kubelet does. */
  stop(): void {
    this.#client?.close();
    this.#client = undefined;
  }

  #nodeAddresses(): object[] {
    const internal = this.#addresses.map((address) => ({ type: "InternalIP", address }));
    return [...internal, { type: "Hostname", address: this.#options.nodeName }];
  }

  async #report(status: object): Promise<void> {
    await (await this.#connect()).patch(`/api/v1/nodes/${this.#options.nodeName}/status`, { status });
  }

  #pki(name = ""): string {
    if (this.#options.root === undefined) throw new Error("a stand-in kubelet needs a root or a credential");
    return join(this.#options.root, "var/lib/kubelet/pki", name);
  }

  async #connect(): Promise<Client> {
    const fromDisk = async () => {
      const pem = await readFile(this.#pki("kubelet-client-current.pem"), "utf8");
      return { cert: pem, key: pem };
    };
    return (this.#client ??= this.#options.cluster.clientFor(this.#credential ?? (await fromDisk())));
  }

  async #store(purpose: "client" | "server", pair: KeyPair): Promise<KeyPair> {
    if (this.#options.root === undefined) return pair;
    const dated = `kubelet-${purpose}-${Date.now()}.pem`;
    await mkdir(this.#pki(), { recursive: true });
    await writeFile(this.#pki(dated), pair.cert + pair.key, { mode: 0o600 });
    await symlink(dated, this.#pki(`${dated}.link`));
    await rename(this.#pki(`${dated}.link`), this.#pki(`kubelet-${purpose}-current.pem`));
    return pair;
  }
}

function readiness(ready: boolean): object[] {
  const now = new Date().toISOString();
  const [status, reason] = ready ? ["True", "KubeletReady"] : ["False", "KubeletNotReady"];
  return [{ type: "Ready", status, reason, lastHeartbeatTime: now, lastTransitionTime: now }];
}
