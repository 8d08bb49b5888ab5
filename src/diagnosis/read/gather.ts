/** Reads what `explain` needs to know about one host. */
import { isPending } from "../../api/csr.ts";
import { HOSTS } from "../../api/host.ts";
import { isReady, type KubeObject } from "../../api/objects.ts";
import { CSRS, MACHINES, NODES } from "../../api/resources.ts";
import { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import { Caches } from "../../fleet/live/caches.ts";
import { contentOf } from "../../fleet/live/csr-content.ts";
import { expectedMatch } from "../../host/match.ts";
import { pinOf } from "../../host/pin.ts";
import { Kube } from "../../kube/client.ts";
import { keyOf, Store } from "../../kube/store.ts";
import type { Asking } from "../../registration/admission/claimants.ts";
import { PENDING_ALLOWANCE } from "../../registration/csr/stock-approver.ts";
import { poolSource } from "../../registration/node/node-plan.ts";
import type { Case } from "../explain.ts";
import { type Found, tableOf, unadmitted } from "./host-lookup.ts";

export async function gather(kube: Kube, found: Found): Promise<Case> {
  const { name, host, machine, node } = found;
  const caches = new Caches();
  const policySources = [
    caches.config,
    caches.infrastructure,
    caches.network,
    ...(host?.status?.pool ? [caches.pools] : []),
  ];
  const [csrs, misnamed, listedAs] = await Promise.all([
    // A joined host's certificates are in its status, and the list is long after many have joined.
    machine === undefined || (host?.status?.phase === "Joined" && isReady(node)) ? [] : kube.list(CSRS),
    findMisnamed(found),
    findListing(kube, found),
    ...policySources.map((cache) => cache.load(kube)),
  ]);
  put(caches.hosts, host);
  put(caches.machines, machine);
  put(caches.nodes, node);
  const fleet = new CachedFleet(caches);
  const mayBeOverLimit = csrs.filter(isPending).length > PENDING_ALLOWANCE;
  const sizes = mayBeOverLimit ? await Promise.all([tableOf(kube, MACHINES), tableOf(kube, NODES)]) : [];
  const fleetSize = Math.max(0, ...sizes.map((rows) => rows.length));
  const now = kube.transport.serverNow();
  const nodeName = found.nodeName ?? name;
  return {
    ...found,
    nodeName,
    misnamed,
    listedAs,
    fleet,
    policy: fleet.policy,
    pool: poolSource(fleet.placement(name)),
    csrs,
    readCsr: contentOf,
    fleetSize,
    now,
  };
}

function put<T extends KubeObject, I extends string>(store: Store<T, I>, object: T | undefined): void {
  if (object !== undefined) store.set(keyOf(object.metadata), object);
}

async function findListing(kube: Kube, { host, asking }: Found): Promise<string | undefined> {
  const serial = host === undefined ? asking[0]?.hardware.serial : undefined;
  if (serial === undefined) return undefined;
  const hosts = await kube.list(HOSTS);
  return hosts.find((other) => pinOf(other) === undefined && expectedMatch(other).serial === serial)?.metadata.name;
}

async function findMisnamed({ host, asking, requests }: Found): Promise<Asking | undefined> {
  const serial = host && pinOf(host) === undefined && asking.length === 0 ? expectedMatch(host).serial : undefined;
  return serial === undefined
    ? undefined
    : (await unadmitted(requests)).find(({ hardware }) => hardware.serial === serial);
}
