import { APPROVAL_REASONS } from "../../api/csr.ts";
import { HOST_USER_PREFIX } from "../../api/names.ts";
import { type Csr, isControlPlane, isReady, type Node } from "../../api/objects.ts";
import { CSRS, LEASES } from "../../api/resources.ts";
import { Controller } from "../../controller/controller.ts";
import { DEFAULT_WATCH_TIMEOUT_SECONDS } from "../../controller/flags.ts";
import { concludeCsr } from "../../controller/reconcilers/csrs.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { contentOf } from "../../fleet/live/csr-content.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { checkMetal3 } from "../../host/metal3.ts";
import { ignoring } from "../../kube/api-error.ts";
import { Kube } from "../../kube/client.ts";
import { type ClusterOptions, kubeconfigSource } from "../../kube/kubeconfig.ts";
import { Transport } from "../../kube/transport.ts";
import { whoAmI } from "../../kube/who-am-i.ts";
import { recoveryCandidates, type WaitingCsr } from "../../registration/csr/recovery.ts";
import { createdMs } from "../../registration/csr/stock-approver.ts";
import { sleep } from "../../runtime/backoff.ts";
import { deadline, unlessAborted } from "../../runtime/deadline.ts";
import { EXIT, stopSignal } from "../../runtime/exit.ts";
import { createLog } from "../../runtime/log.ts";
import { shellWord } from "../../text/shell-word.ts";
import { ask, type ConfirmOptions } from "../ui/confirm.ts";
import { firstLook, noAnswer, outlastOutage } from "../ui/patience.ts";
import { print, printLines, remark } from "../ui/terminal.ts";
import { HeldLog } from "./held-log.ts";

export interface RecoverOptions extends ConfirmOptions, ClusterOptions {
  readonly timeout: number;
  readonly agentGrace: number;
}

const LOOK_EVERY_MS = 1000;
/** Kubelet renews its Node's Lease every 10 s. */
const HEARTBEAT_STALE_AFTER_MS = 60_000;
/** Kubelet can ask for its serving certificate only once it has a client certificate, and may not need one. */
const SERVING_CSR_EXPECTED_WITHIN_MS = 60_000;

export async function recover(options: RecoverOptions): Promise<void> {
  const timeUp = deadline(options.timeout);
  const source = kubeconfigSource(options);
  const noServers = { metricsBindAddress: false, healthProbeBindAddress: false } as const;
  const settings = { ...options, ...noServers, leaderElect: true, watchTimeout: DEFAULT_WATCH_TIMEOUT_SECONDS };
  const log = new HeldLog(createLog("text"));
  const kube = new Kube(new Transport(source, { log }));
  const patience = firstLook(options.timeout);
  const machines = (await unlessAborted(machineKindOf(kube), patience)) ?? noAnswer();
  const controller = new Controller(source, { ...settings, leavesPools: true }, log, machines);
  // Loading here turns an unreachable cluster or a missing right into one line, where the controller would retry.
  const loads = controller.caches.all().map((cache) => cache.load(options.dryRun ? kube.withCachedLists() : kube));
  const loading = Promise.all([whoAmI(kube), kube.list(CSRS), ...loads]);
  const [by, csrs] = (await unlessAborted(loading, patience)) ?? noAnswer();
  if (options.dryRun) {
    const candidates = recoveryCandidates(csrs, contentOf, controller.fleet);
    return printLines(candidates.length > 0 ? candidates.flatMap(describe) : ["No known node has a CSR pending."]);
  }

  const finished = new AbortController();
  const signal = AbortSignal.any([finished.signal, stopSignal(), timeUp]);
  const mayApprove = async () => {
    const answer = await log.holdDuring(() => ask("Approve it?", signal));
    if (answer === undefined) finished.abort();
    return answer ?? false;
  };
  const [waitingFor] = await Promise.all([
    new Recovery(kube, controller, options, by, mayApprove).run(signal).finally(() => finished.abort()),
    controller.run(signal).finally(() => finished.abort()),
  ]);
  if (waitingFor.length === 0)
    return print("The masters are back. The controller in the cluster takes over from here.");
  print(`Still waiting for ${waitingFor.join(", ")}. See why with "rollcall explain", and run this again.`);
  process.exitCode = EXIT.waiting;
}

class Recovery {
  readonly #kube: Kube;
  readonly #controller: Controller;
  readonly #options: RecoverOptions;
  readonly #by: string;
  readonly #mayApprove: () => Promise<boolean>;
  readonly #began = performance.now();
  /** Each node is asked about once for each kind of certificate, however many CSRs claim its name. */
  readonly #offered = new Set<string>();
  /** Until when each node's serving CSR is still to be expected. */
  readonly #expected = new Map<string, number>();

  constructor(
    kube: Kube,
    controller: Controller,
    options: RecoverOptions,
    by: string,
    mayApprove: () => Promise<boolean>,
  ) {
    this.#kube = kube;
    this.#controller = controller;
    this.#options = options;
    this.#by = by;
    this.#mayApprove = mayApprove;
  }

  /** Resolves with the nodes that are not back. */
  async run(signal: AbortSignal): Promise<string[]> {
    const { fleet } = this.#controller;
    let waitingFor = this.#masters().map(({ metadata }) => metadata.name);
    const read = <T extends object>(list: () => Promise<T>) => outlastOutage(list, signal, () => undefined);
    for (let said = ""; ; await sleep(LOOK_EVERY_MS, signal)) {
      const csrs = await read(() => this.#kube.list(CSRS));
      if (csrs === undefined) return waitingFor;
      const candidates = recoveryCandidates(csrs, contentOf, fleet).filter((one) => !wasRenewed(one, csrs, fleet));
      const isGraceOver = performance.now() - this.#began > this.#options.agentGrace;
      const due = candidates.filter(
        ({ hasAgent, nodeName, kind }) => (isGraceOver || !hasAgent) && !this.#offered.has(`${nodeName} ${kind}`),
      );
      for (const candidate of due) if (!signal.aborted) await this.#offer(candidate, signal);

      waitingFor = (await read(() => this.#mastersNotBack(candidates))) ?? waitingFor;
      if (signal.aborted || (waitingFor.length === 0 && due.length === 0)) return waitingFor;
      if (waitingFor.length > 0 && waitingFor.join(", ") !== said)
        remark(`Waiting for ${(said = waitingFor.join(", "))}.`);
    }
  }

  async #offer(candidate: WaitingCsr, signal: AbortSignal): Promise<void> {
    const { csr, nodeName, kind, evidence } = candidate;
    this.#offered.add(`${nodeName} ${kind}`);
    printLines(describe(candidate));
    const metal3 = checkMetal3(nodeName, this.#controller.fleet);
    const byHand = `oc adm certificate approve ${shellWord(csr.metadata.name)}`;
    if (metal3) return print(`  not approved: ${metal3.message}. If you trust it: ${byHand}`);
    const { yes } = this.#options;
    if (!yes && !process.stdin.isTTY) return print("  not approved: there is no terminal to ask on, and no --yes");
    if (!yes && !(await this.#mayApprove())) return;
    const message = `approved by ${this.#by} in "rollcall recover": ${evidence.join("; ")}`;
    const approval = concludeCsr(this.#kube, csr, "Approved", APPROVAL_REASONS.recovery, message).catch(
      ignoring(404, 409),
    );
    const outcome = await unlessAborted(
      approval.then((written) => (written ? "approved" : "somebody else has dealt with it")),
      signal,
    );
    if (kind === "client") this.#expected.set(nodeName, performance.now() + SERVING_CSR_EXPECTED_WITHIN_MS);
    else this.#expected.delete(nodeName);
    print(`  ${outcome ?? "the approval was sent, and had no answer yet"}`);
  }

  /** A Node goes on saying Ready until somebody notices that it is not, so its kubelet's Lease must be fresh too. */
  async #mastersNotBack(candidates: readonly WaitingCsr[]): Promise<string[]> {
    const { fleet } = this.#controller;
    const leases = await this.#kube.list(LEASES, { namespace: "kube-node-lease" });
    const now = this.#kube.transport.serverNow().getTime();
    const silent = leases.filter(({ spec }) => now - Date.parse(spec?.renewTime ?? "") > HEARTBEAT_STALE_AFTER_MS);
    const isBack = (node: Node) => {
      const { name } = node.metadata;
      const isJoined = (fleet.hostOfNode(name)?.status?.phase ?? "Joined") === "Joined";
      const isWaiting =
        candidates.some(({ nodeName }) => nodeName === name) || silent.some(({ metadata }) => metadata.name === name);
      return isReady(node) && isJoined && !isWaiting && performance.now() > (this.#expected.get(name) ?? 0);
    };
    return this.#masters()
      .filter((node) => !isBack(node))
      .map(({ metadata }) => metadata.name);
  }

  #masters(): Node[] {
    const nodes = [...this.#controller.caches.nodes.values()];
    return nodes.some(isControlPlane) ? nodes.filter(isControlPlane) : nodes;
  }
}

/** Its agent has got a certificate since, and kubelet's own CSR is left over. */
function wasRenewed({ csr, nodeName, kind }: WaitingCsr, csrs: readonly Csr[], fleet: Fleet): boolean {
  const account = HOST_USER_PREFIX + (fleet.hostOfNode(nodeName)?.metadata.name ?? "");
  return (
    kind === "client" &&
    csrs.some(
      (other) => other.spec.username === account && other.status?.certificate && createdMs(other) > createdMs(csr),
    )
  );
}

function describe({ csr, nodeName, kind, evidence }: WaitingCsr): string[] {
  return [
    `CSR ${csr.metadata.name} asks for the ${kind} certificate of ${nodeName}:`,
    ...evidence.map((line) => `  ${line}`),
  ];
}
