/** Reads what `explain` needs to know about one host. */
import { CONDITIONS } from "../../api/conditions.ts";
import { isPending } from "../../api/csr.ts";
import { HOSTS } from "../../api/host.ts";
import { isReady } from "../../api/objects.ts";
import { CSRS, NODES } from "../../api/resources.ts";
import { unvalidatedAddresses } from "../../fleet/claim.ts";
import { contentOf } from "../../fleet/live/csr-content.ts";
import { expectedMatch } from "../../host/proofs.ts";
import { type HostRecords, pinOf, stateOf } from "../../host/state.ts";
import type { Kube } from "../../kube/client.ts";
import type { Asking } from "../../registration/admission/asking.ts";
import { PENDING_ALLOWANCE } from "../../registration/csr/stock-approver.ts";
import { recordedRefusal } from "../../registration/host-status.ts";
import type { Case } from "../explain.ts";
import type { Found } from "./look-up.ts";
import { RequestReader } from "./requests.ts";
import { tableOf } from "./table.ts";

export async function gather(kube: Kube, found: Found): Promise<Case> {
  const { name, host, machine, node, caches, fleet } = found;
  const reason = recordedRefusal(machine, CONDITIONS.addressesValid)?.reason;
  // Only the whole fleet shows who holds what this host claims.
  const rivals =
    reason === "AddressInUse" || reason === "NameInUse" ? [caches.hosts, caches.machines, caches.nodes] : [];
  const isSettled =
    host?.status?.phase === "Joined" && isReady(node) && unvalidatedAddresses(node, machine).length === 0;
  const [csrs, misnamed, listedAs] = await Promise.all([
    // A joined host's certificates are in its status, and the list is long after many have joined.
    machine === undefined || isSettled ? [] : kube.list(CSRS),
    findMisnamed(kube, found),
    findListing(kube, found),
    host?.status?.pool && caches.pools.load(kube),
    ...rivals.map((cache) => cache.load(kube)),
  ]);
  const mayBeOverLimit = csrs.filter(isPending).length > PENDING_ALLOWANCE;
  const sizes = mayBeOverLimit ? await Promise.all([tableOf(kube, fleet.machineKind), tableOf(kube, NODES)]) : [];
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
    csrs,
    readCsr: contentOf,
    fleetSize,
    now,
  };
}

async function findListing(kube: Kube, found: Found): Promise<string | undefined> {
  const [newest] = found.asking;
  const serial =
    found.host === undefined || newest?.refusal?.reason === "NotListed" ? newest?.hardware.serial : undefined;
  if (serial === undefined || serial === awaitedSerial(found)) return undefined;
  const hosts = await kube.list(HOSTS);
  return hosts.find((other) => awaitedSerial({ host: other }) === serial)?.metadata.name;
}

async function findMisnamed(kube: Kube, found: Found): Promise<Asking | undefined> {
  const { asking, requests } = found;
  const awaited = awaitedSerial(found);
  const serial = asking.some(({ hardware }) => hardware.serial === awaited) ? undefined : awaited;
  return serial === undefined
    ? undefined
    : (await new RequestReader(kube).unadmitted(requests)).find(({ hardware }) => hardware.serial === serial);
}

function awaitedSerial(records: HostRecords): string | undefined {
  return pinOf(stateOf(records)) === undefined ? expectedMatch(records).serial : undefined;
}
