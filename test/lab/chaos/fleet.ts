/** The hosts that are on, and the steps by which one joins. */
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import type { Credential } from "../cluster/client.ts";
import { NODES } from "../cluster/paths.ts";
import { condition, type Rollcall } from "../cluster/rollcall.ts";
import type { HostOptions } from "../hosts/rollcall-host.ts";
import type { LabTpm } from "../hosts/tpm.ts";
import { fileCsr, nodeSubject } from "../stand-ins/kubelet-csrs.ts";
import type { FaultProxy } from "./fault-proxy.ts";
import type { Invariants } from "./invariants/invariants.ts";
import { marksOf } from "./invariants/nodes.ts";
import { Joiner } from "./joiner.ts";
import type { Operator } from "./operator.ts";
import type { Programs } from "./programs.ts";

const LISTED_MARKS = {
  nodeLabels: { "example.test/listed": "yes" },
  taints: [{ key: "example.test/listed", effect: "NoSchedule" }],
};
const BY_HAND = "example.test/by-hand";

interface Parts {
  readonly lab: Rollcall;
  readonly proxy: FaultProxy;
  readonly programs: Programs;
  readonly operator: Operator;
  readonly invariants: Invariants;
  readonly bootstrap: Credential;
}

export class Fleet {
  /** The hosts that are on, impostors included, with their names. */
  readonly #names = new Map<Joiner, string>();
  /** The addresses of a host that will keep them. */
  takenAddresses: readonly string[] | undefined;
  listed = 0;
  joins = 0;
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get joiners(): Joiner[] {
    return [...this.#names.keys()];
  }

  nameOf(joiner: Joiner): string {
    return this.#names.get(joiner)!;
  }

  /** Lists a new host and brings it all the way. Every third has an impostor, and every fourth first claims a taken address. */
  async joinNew(name: string, tpm?: LabTpm): Promise<Joiner> {
    const { lab, operator, invariants } = this.#parts;
    const number = ++this.listed;
    const [serial, addresses] = [`SERIAL${number}`, [`10.4.${number >> 8}.${number & 0xff}`]];
    await this.list(name, serial);
    const taken = number % 4 === 0 ? this.takenAddresses : undefined;
    const impostor = number % 3 === 0 ? await this.boot({ hostname: name, serial: "GUESSED1" }) : undefined;
    const joiner = await this.boot({ hostname: name, serial, addresses: taken ?? addresses }, tpm);
    if (impostor) {
      const client = lab.cluster.clientFor(this.#parts.bootstrap);
      await operator.until("a stranger asks for its certificate", () => fileCsr(client, "client", nodeSubject(name)));
      client.close();
    }
    if (taken) {
      const machine = () => invariants.store.get("machines", name);
      await operator.until("its claim is refused", () => assert.ok(condition(machine(), "AddressesValid")));
      await operator.until("it has its own address", () =>
        joiner.freeDisks().then(() => joiner.host.change({ addresses })),
      );
    }
    await this.bringUp(joiner);
    if (impostor) {
      await assert.rejects(impostor.certificate(), /ENOENT/);
      await this.powerOff(impostor);
    }
    return joiner;
  }

  async list(name: string, serial: string | undefined): Promise<void> {
    const { lab, operator } = this.#parts;
    const create = () => lab.list(name, { match: { serial }, ...LISTED_MARKS }, { labels: { id: name } });
    await operator.until("it is listed", async () => (await lab.hostObject(name)) ?? create());
  }

  async boot(options: Partial<HostOptions> & { hostname: string }, tpm?: LabTpm): Promise<Joiner> {
    const { lab, proxy, bootstrap, programs } = this.#parts;
    const host = await lab.host({ ...options, credential: bootstrap });
    const joiner = await Joiner.boot(host, proxy.kubeconfigText(bootstrap), programs, tpm);
    this.#names.set(joiner, options.hostname);
    return joiner;
  }

  /** Plays kubelet until the host has joined with its own key, its addresses, and its labels and taints. */
  async bringUp(joiner: Joiner): Promise<void> {
    const { operator, invariants } = this.#parts;
    const [name, { kubelet, addresses }] = [this.nameOf(joiner), joiner.host];
    const pem = await operator.until("it has a client certificate", () => joiner.certificate());
    assert.equal(new X509Certificate(pem).subject, `O=system:nodes\nCN=system:node:${name}`);
    const csr = await operator.until("kubelet registers", async () => {
      kubelet.stop();
      await kubelet.register();
      return kubelet.requestServingCertificate();
    });
    await operator.until("its Node is marked by hand", () => this.#markByHand(name));
    await operator.until("it has a serving certificate", () => csr.issued({ timeoutMs: 0 }));
    await operator.until("it has joined", async () => {
      const { status } = invariants.store.get("hosts", name);
      const expected = ["Joined", await joiner.fingerprint(), addresses];
      assert.deepEqual([status.phase, status.keyFingerprint, status.addresses], expected);
      assert.equal(marksOf(invariants.store.get("minions", name)).length, 4, "a label or a taint is missing");
    });
    this.joins++;
  }

  async restartAgents(): Promise<void> {
    await Promise.all(this.joiners.map((joiner) => joiner.restartAgent()));
  }

  async powerOff(joiner: Joiner): Promise<void> {
    if (!joiner.isAlive)
      this.#parts.invariants.findings.fail(`the agent of ${this.nameOf(joiner)} ended: ${joiner.log}`);
    this.#names.delete(joiner);
    await joiner.powerOff();
  }

  /** It races with the controller's first write to the Node. */
  async #markByHand(name: string): Promise<void> {
    const { lab } = this.#parts;
    const { metadata, spec } = await lab.node(name);
    if (BY_HAND in metadata.labels) return;
    await lab.admin.patch(`${NODES}/${name}`, {
      metadata: { resourceVersion: metadata.resourceVersion, labels: { [BY_HAND]: "yes" } },
      spec: { taints: [...(spec.taints ?? []), { key: BY_HAND, effect: "NoSchedule" }] },
    });
  }
}
