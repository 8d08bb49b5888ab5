/** The client certificates that a new host holds under a name that an old host had. Its Machine lists them. */
import * as v from "valibot";
import type { TrackedCsr } from "../api/csr.ts";
import { ANNOTATIONS, BOOTSTRAP_USER } from "../api/names.ts";
import type { Machine, ServiceAccount } from "../api/objects.ts";
import { knownPin, stateOf, type Target } from "./state.ts";

const KnownCertificate = v.object({ id: v.string(), issuedAt: v.string(), expiresAt: v.string() });
export type KnownCertificate = v.InferOutput<typeof KnownCertificate>;

const Stored = v.pipe(v.string(), v.parseJson(), v.array(KnownCertificate));

/** Kubelet, OVN and Multus each hold one or two. A host that renews in a loop must not fill the policy. */
const MAX_CERTIFICATES = 12;

export function storedCertificates(machine: Machine | undefined): KnownCertificate[] {
  const result = v.safeParse(Stored, machine?.metadata.annotations?.[ANNOTATIONS.certificates]);
  return result.success ? result.output : [];
}

/** The stored ones that have not expired, and each that has been issued since to this host. The first to expire comes first. */
export function heldCertificates(
  records: Target,
  account: ServiceAccount | undefined,
  issued: readonly TrackedCsr[],
  now: Date,
): KnownCertificate[] {
  const pin = knownPin(stateOf(records));
  if (pin === undefined) return [];
  const held = new Map(storedCertificates(records.machine).map((each) => [each.id, each]));
  const isOwn = ({ metadata, spec, requesterID }: TrackedCsr) =>
    held.has(requesterID ?? "") ||
    (account !== undefined && spec.uid === account.metadata.uid) ||
    (spec.username === BOOTSTRAP_USER && (metadata.creationTimestamp ?? "") >= pin.admittedAt);
  // A certificate may have been asked for with one that is only added later in the same round.
  for (let count = -1; count < held.size;) {
    count = held.size;
    for (const csr of issued) {
      const { certificateID: id, certificateExpiresAt: expiresAt, metadata } = csr;
      if (id && expiresAt && isOwn(csr)) held.set(id, { id, issuedAt: metadata.creationTimestamp ?? "", expiresAt });
    }
  }
  return [...held.values()]
    .filter(({ expiresAt }) => now < new Date(expiresAt))
    .toSorted((a, b) => `${a.expiresAt} ${a.id}`.localeCompare(`${b.expiresAt} ${b.id}`))
    .slice(-MAX_CERTIFICATES);
}

/** Kubelet renews from 70% of a certificate's life on. */
export function mayHaveBeenRenewed({ issuedAt, expiresAt }: KnownCertificate, now: Date): boolean {
  const issuedMs = Date.parse(issuedAt);
  return now.getTime() > issuedMs + 0.7 * (Date.parse(expiresAt) - issuedMs);
}
