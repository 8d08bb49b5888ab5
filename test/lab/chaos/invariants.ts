/** What must hold at every moment. etcd is watched itself, so no version is missed while the API server restarts. */
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { CertificationRequest } from "@peculiar/asn1-csr";
import { AsnConvert } from "@peculiar/asn1-schema";
import type { Json } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { CSRS } from "../cluster/paths.ts";
import { eventually } from "../support/eventually.ts";

const KEY = /^\/registry\/(?:[^/]+\/)?(machines|hosts|certificatesigningrequests)\/(?:.*\/)?([^/]+)$/;
const CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet";

export class Invariants {
  readonly violations: string[] = [];
  readonly machines = new Map<string, Json>();
  readonly hosts = new Map<string, Json>();
  /** How many versions of each kind have been checked. */
  readonly checked = { machines: 0, hosts: 0, certificates: 0 };
  readonly #cluster: Cluster;
  readonly #stop = new AbortController();
  readonly #approvals = new Map<string, Promise<unknown>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Resolves once the watch is open. */
  async start(): Promise<void> {
    const body = JSON.stringify({ create_request: { key: btoa("/registry/"), range_end: btoa("/registry0") } });
    const response = await fetch(`${this.#cluster.etcdUrl}/v3/watch`, {
      method: "POST",
      body,
      signal: this.#stop.signal,
    });
    void this.#follow(Readable.fromWeb(response.body as never)).catch((error) => {
      if (!this.#stop.signal.aborted) this.violations.push(`the check itself failed: ${error}`);
    });
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await Promise.all(this.#approvals.values());
  }

  async #follow(input: Readable): Promise<never> {
    for await (const line of createInterface({ input })) {
      const { events = [], canceled } = JSON.parse(line).result;
      if (canceled) break;
      for (const { type, kv } of events) {
        const [, kind, name] = KEY.exec(atob(kv.key)) ?? [];
        if (kind === undefined || name === undefined) continue;
        if (type === "DELETE") this.violations.push(`${atob(kv.key)} was deleted`);
        else if (kind === "machines") this.#checkMachine(name, JSON.parse(atob(kv.value)));
        else if (kind === "hosts") this.#checkHost(name, JSON.parse(atob(kv.value)));
        else if (atob(kv.value).includes("Approved") && !this.#approvals.has(name)) {
          this.#approvals.set(
            name,
            this.#checkApproval(name).catch((error) => this.violations.push(`${name}: ${error}`)),
          );
        }
      }
    }
    throw new Error("etcd ended the watch");
  }

  #checkMachine(name: string, machine: Json): void {
    const before = this.machines.get(name);
    this.machines.set(name, machine);
    this.checked.machines++;
    const fail = (what: string) => this.violations.push(`Machine ${name} ${what}: ${JSON.stringify(machine.status)}`);
    const { nodeRef } = machine.status ?? {};
    const held = entries(machine).map(({ address }) => address);
    for (const [otherName, other] of this.machines) {
      const shared = otherName !== name && entries(other).find(({ address }) => held.includes(address));
      if (shared) fail(`shares ${shared.address} with ${otherName}`);
    }
    const types = entries(machine).map(({ type }) => type);
    if (types.includes("InternalDNS") && !nodeRef) fail("has InternalDNS without a nodeRef");
    if (nodeRef && nodeRef.name !== name) fail("is linked to another host's Node");
    if (before?.status?.nodeRef && before.status.nodeRef.uid !== nodeRef?.uid) fail("lost its nodeRef");
    for (const { type } of entries(before)) if (!types.includes(type)) fail(`lost its ${type}`);
  }

  #checkHost(name: string, host: Json): void {
    const before = this.hosts.get(name)?.status ?? {};
    this.hosts.set(name, host);
    this.checked.hosts++;
    const kept = ["keyFingerprint", "admittedAt", "nodeName", ...(before.phase === "Joined" ? ["phase"] : [])];
    for (const field of kept.filter((each) => before[each] !== undefined && before[each] !== host.status?.[each])) {
      this.violations.push(`Host ${name} lost its ${field} ${before[field]}: ${JSON.stringify(host.status)}`);
    }
  }

  /** etcd keeps a CSR as protobuf, so it is read through the API. Its spec never changes. */
  async #checkApproval(name: string): Promise<void> {
    const { spec } = await eventually(() => this.#cluster.admin.get(`${CSRS}/${name}`), { timeoutMs: 120_000 });
    const der = Buffer.from(atob(spec.request).replace(/-----[^-]+-----/g, ""), "base64");
    const { subject } = AsnConvert.parse(der, CertificationRequest).certificationRequestInfo;
    const node = String(subject.at(-1)?.[0]?.value).replace("system:node:", "");
    const owner = spec.signerName === CLIENT_SIGNER ? "system:serviceaccount:rollcall-hosts:" : "system:node:";
    if (spec.username !== owner + node) this.violations.push(`${spec.username} was given a certificate of ${node}`);
    this.checked.certificates++;
  }
}

function entries(machine: Json): { type: string; address: string }[] {
  return machine?.status?.addresses ?? [];
}
