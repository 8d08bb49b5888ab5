/** Keeps each Host's phase and conditions true. No join waits for these writes, so they are few and come last. */
import { CONDITIONS } from "../../api/conditions.ts";
import { type Host, HOSTS } from "../../api/host.ts";
import { HOST_USER_PREFIX, nameAfter, NODE_USER_PREFIX } from "../../api/names.ts";
import type { Refusal } from "../../api/refusal.ts";
import { contentOf } from "../../fleet/live/csr-content.ts";
import { hostForName } from "../../host/names.ts";
import { openReplacement, pinOf, underBlock } from "../../host/state.ts";
import { firstLabel } from "../../net/dns-name.ts";
import { planHostStatus, recordedRefusal } from "../../registration/host-status.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";
import { recordAdmissionInHistory } from "./history.ts";
import { copyOntoMachine } from "./host-machine.ts";

/** A join passes through several states within this time, and only the last is worth a write. */
const SETTLE_MS = 250;

export function reconcileHostStatuses(ctx: Context): void {
  const { caches, fleet, hostLock } = ctx;
  const queue = ctx.queue("host-statuses", 4, async (name) => {
    await ctx.backgroundWrites.awaitTurn();
    const host = await hostLock.run(name, () => report(ctx, name));
    const now = ctx.kube.transport.serverNow().getTime();
    const deadlines = [host?.status?.servingCertificateExpiresAt, openReplacement(fleet.state(name))?.expiresAt];
    const waits = deadlines.map((time) => Date.parse(time ?? "") - now).filter((ms) => ms >= 0);
    if (waits.length > 0) queue.addAfter(name, Math.min(...waits) + 1000);
  });
  const touch = (host: Host | undefined) => host && queue.addAfter(host.metadata.name, SETTLE_MS);
  const touchName = (name: string | undefined) => name !== undefined && touch(hostForName(name, fleet));

  caches.hosts.onChange((before, after) => (after ? touch(after) : queue.forget(before?.metadata.name ?? "")));
  caches.machines.onChange((before, after) => touch(fleet.host((after ?? before)?.metadata.name ?? "")));
  caches.nodes.onChange((before, after) => touchName((after ?? before)?.metadata.name));
  caches.requests.onChange((before, after) => touchName((after ?? before)?.status?.nodeName));
  caches.csrs.onChange((before, after) => {
    const user = (after ?? before)?.spec.username;
    touchName(nameAfter(HOST_USER_PREFIX, user) ?? nameAfter(NODE_USER_PREFIX, user));
  });
  caches.revocations.onChange(() => caches.hosts.find("kind", "cut off").forEach(touch));
  caches.onRetirement((name) => touch(fleet.host(name)));
  caches.onPlacementChange((name) => touch(fleet.host(name)));
  caches.onForeignChange(touchName);
  caches.onPolicyChange(() => [...caches.hosts.values()].forEach(touch));
}

async function report(ctx: Context, name: string): Promise<Host | undefined> {
  const { fleet, metrics, recorder } = ctx;
  const host = fleet.host(name);
  const state = underBlock(fleet.state(name));
  // The status must not forget what a lost pin or a lost Machine is about to be restored from.
  const lacksMachine = pinOf(state) !== undefined && fleet.machine(name) === undefined;
  if (host === undefined || state.state === "restoring" || lacksMachine) return undefined;
  const now = ctx.kube.transport.serverNow();
  const status = planHostStatus(host, { fleet, readCsr: contentOf, now, lastRefusal: lastRefusal(ctx, host) });
  await recordAdmissionInHistory(ctx, host);
  const inHistory = pinOf(state) !== undefined || undefined;
  const written = await writeHostStatus(ctx, host, { ...status, inHistory });
  await copyOntoMachine(ctx, written);

  const isFirstJoin = status.phase === "Joined" && host.status?.servingCertificateExpiresAt === undefined;
  if (isFirstJoin && host.status?.phase === "Admitted") {
    metrics.joinDuration.observe((now.getTime() - Date.parse(pinOf(state)?.admittedAt ?? "")) / 1000);
  }
  for (const type of [CONDITIONS.labelsApplied, CONDITIONS.joined]) {
    const refusal = recordedRefusal(written, type);
    // Every other refusal has had its Event on the object that was refused.
    const isOwn = type === CONDITIONS.labelsApplied || refusal?.reason === "StaleNode";
    if (refusal !== undefined && isOwn && refusal.reason !== recordedRefusal(host, type)?.reason) {
      recorder.refusal({ resource: HOSTS, metadata: host.metadata }, refusal);
    }
  }
  return written;
}

function lastRefusal({ caches, fleet }: Context, host: Host): Refusal | undefined {
  if (pinOf(fleet.state(host.metadata.name)) !== undefined) return undefined;
  const newest = caches.requests
    .find("label", firstLabel(host.metadata.name))
    .filter(({ status }) => hostForName(status?.nodeName ?? "", fleet) === host)
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))
    .at(-1);
  return recordedRefusal(newest, CONDITIONS.admitted);
}
