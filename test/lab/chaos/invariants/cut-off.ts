/** A certificate that has been cut off never writes again. It is tried for as long as the test runs. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../cluster/client.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { NODES } from "../../cluster/paths.ts";
import type { Findings } from "./findings.ts";

interface Holder {
  readonly name: string;
  readonly client: Client;
}

/** The newest are those whose names are changing hands, so they are tried in every round, and the others in turn. */
const NEWEST = 3;
const ROUND_MS = 250;

export class CutOffProbe {
  readonly #cluster: Cluster;
  readonly #findings: Findings;
  #holders: Holder[] = [];

  constructor(cluster: Cluster, findings: Findings) {
    this.#cluster = cluster;
    this.#findings = findings;
  }

  /** Rejects unless the certificate is refused now. Gives a function that ends its checks, for a block that is undone. */
  async follow(name: string, pem: string): Promise<() => void> {
    const holder = { name, client: this.#cluster.clientFor({ cert: pem, key: pem }) };
    assert.equal(await write(holder).finally(() => holder.client.close()), "refused");
    this.#holders.push(holder);
    return () => this.#forget(holder);
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let round = 0; !signal.aborted; round++, await sleep(ROUND_MS)) {
      const due = new Set([...this.#holders.slice(-NEWEST), this.#holders[round % this.#holders.length]]);
      await Promise.all([...due].flatMap((holder) => (holder ? this.#check(holder) : [])));
    }
    for (const holder of this.#holders) this.#forget(holder);
  }

  async #check(holder: Holder): Promise<void> {
    const outcome = await write(holder);
    if (outcome === "unknown" || !this.#holders.includes(holder)) return;
    this.#findings.count("writes with cut-off certificates");
    if (outcome === "refused") return;
    this.#findings.fail(`the cut-off certificate of ${holder.name} could write`);
    this.#forget(holder);
  }

  #forget(holder: Holder): void {
    this.#holders = this.#holders.filter((each) => each !== holder);
    holder.client.close();
  }
}

/** A dry run meets admission as any write does, and a conflict comes only after admission. */
async function write({ name, client }: Holder): Promise<"refused" | "allowed" | "unknown"> {
  const reply = await client.request("POST", `${NODES}?dryRun=All`, { metadata: { name } }).catch(() => undefined);
  if (/rollcall-revoked/.test(reply?.body.message ?? "")) return "refused";
  return reply?.status === 201 || reply?.status === 409 ? "allowed" : "unknown";
}
