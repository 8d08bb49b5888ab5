/** Keeps a few hosts joining at all times, some of them against an impostor or from another host's address. */
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import type { Credential } from "../cluster/client.ts";
import { condition, type Rollcall } from "../cluster/rollcall.ts";
import type { HostOptions } from "../hosts/rollcall-host.ts";
import { fileCsr, nodeSubject } from "../stand-ins/kubelet-csrs.ts";
import { eventually } from "../support/eventually.ts";
import type { FaultProxy } from "./fault-proxy.ts";
import type { Invariants } from "./invariants.ts";
import { Joiner } from "./joiner.ts";

const CLIENT_CERTIFICATE = "var/lib/kubelet/pki/kubelet-client-current.pem";

export class Fleet {
  /** The hosts that are on, impostors included. */
  readonly joiners = new Set<Joiner>();
  readonly joined: string[] = [];
  listed = 0;
  readonly #lab: Rollcall;
  readonly #proxy: FaultProxy;
  readonly #seen: Invariants;
  readonly #bootstrap: Credential;
  #giveUpAt = Infinity;

  constructor(lab: Rollcall, proxy: FaultProxy, seen: Invariants, bootstrap: Credential) {
    this.#lab = lab;
    this.#proxy = proxy;
    this.#seen = seen;
    this.#bootstrap = bootstrap;
  }

  /** Joins one host after another, until `finishWithin` is called. */
  async keepJoining(): Promise<void> {
    while (this.#giveUpAt === Infinity) {
      const number = ++this.listed;
      await this.#join(`w${number}`, number).catch((error) =>
        this.#seen.violations.push(`w${number}: ${error.message}`),
      );
    }
  }

  finishWithin(ms: number): void {
    this.#giveUpAt = performance.now() + ms;
  }

  async #join(name: string, number: number): Promise<void> {
    const [serial, addresses] = [`SERIAL${number}`, [`10.4.${number >> 8}.${number & 0xff}`]];
    await this.#persist(async () => (await this.#lab.hostObject(name)) ?? this.#lab.list(name, { match: { serial } }));
    const taken = number % 4 === 0 ? this.#seen.hosts.get(this.joined.at(-1) ?? "")?.status.addresses : undefined;
    const impostor = number % 3 === 0 ? await this.#boot({ hostname: name, serial: "GUESSED1" }) : undefined;
    const joiner = await this.#boot({ hostname: name, serial, addresses: taken ?? addresses });
    try {
      if (impostor) await this.#persist(() => this.#askWithBootstrapCredential(name));
      if (taken) {
        await this.#persist(() => assert.ok(condition(this.#seen.machines.get(name), "AddressesValid")), joiner);
        await this.#persist(() => joiner.freeDisks().then(() => joiner.host.change({ addresses })));
      }
      const pem = await this.#persist(() => joiner.host.read(CLIENT_CERTIFICATE), joiner);
      assert.equal(new X509Certificate(pem).subject, `O=system:nodes\nCN=system:node:${name}`);
      await this.#persist(() => joiner.host.kubelet.register());
      const csr = await this.#persist(() => joiner.host.kubelet.requestServingCertificate());
      await this.#persist(() => csr.issued({ timeoutMs: 0 }));
      const status = () => this.#seen.hosts.get(name).status;
      await this.#persist(() => assert.equal(status().phase, "Joined", JSON.stringify(status())), joiner);
      assert.deepEqual([status().keyFingerprint, status().addresses], [await joiner.fingerprint(), addresses]);
      if (impostor) await assert.rejects(impostor.host.read(CLIENT_CERTIFICATE), /ENOENT/);
      this.joined.push(name);
    } finally {
      for (const each of impostor ? [joiner, impostor] : [joiner]) {
        if (!each.isAlive) this.#seen.violations.push(`the agent of ${name} ended: ${each.log}`);
        this.joiners.delete(each);
        await each.powerOff();
      }
    }
  }

  async #boot(options: Partial<HostOptions> & { hostname: string }): Promise<Joiner> {
    const host = await this.#lab.host({ ...options, credential: this.#bootstrap });
    const joiner = await Joiner.boot(host, this.#proxy, this.#bootstrap);
    this.joiners.add(joiner);
    return joiner;
  }

  async #askWithBootstrapCredential(name: string): Promise<void> {
    const client = this.#lab.cluster.clientFor(this.#bootstrap);
    await fileCsr(client, "client", nodeSubject(name)).finally(() => client.close());
  }

  /** The lab's own calls meet the faults too, and a join may take as long as the faults last. */
  async #persist<T>(attempt: () => T | Promise<T>, joiner?: Joiner): Promise<T> {
    for (;;) {
      try {
        return await eventually(attempt, { timeoutMs: 1000, intervalMs: 100 });
      } catch (error) {
        if (performance.now() > this.#giveUpAt) throw new Error(`never joined: ${String(error)}\n${joiner?.log ?? ""}`);
      }
    }
  }
}
