/** Carrying out an admission: pin the key, ensure the Machine and the account, and seal a token. */
import type { Applicant } from "../../api/enrolment.ts";
import { type Host, HOSTS, type HostStatus, type Pin } from "../../api/host.ts";
import { MACHINE_NAMESPACE } from "../../api/names.ts";
import { timestamp } from "../../api/objects.ts";
import { MACHINES } from "../../api/resources.ts";
import { machineKey } from "../../fleet/live/cached-fleet.ts";
import { mirrorAnnotations, pinOf, withPin } from "../../host/pin.ts";
import { sealGrant } from "../../pki/sealed-grant.ts";
import type { Admitted } from "../../registration/admission/admit.ts";
import { later } from "../../registration/host-status.ts";
import { ensureAccount, issueToken } from "../reconcilers/accounts.ts";
import { mirrorOntoMachine } from "../reconcilers/hosts.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";

/** Finer than this, every reboot would rewrite the Host. */
const CHECK_IN_RESOLUTION_MS = 60 * 60_000;

/** Resolves with the sealed grant. The caller holds the Host's lock. */
export async function enrol(ctx: Context, applicant: Applicant, { host: name, pin }: Admitted): Promise<string> {
  const { kube, caches, fleet } = ctx;
  const listed = fleet.host(name) ?? caches.hosts.remember(await kube.create(HOSTS, { metadata: { name }, spec: {} }));
  const before = pinOf(listed);
  if (before === undefined) ctx.backgroundWrites.slowDown();
  // The pin comes first and is conditional on the version that the decision saw. All that follows derives from it.
  const host = await writeHostStatus(ctx, listed, checkedIn(listed, applicant, pin, kube.transport.serverNow()));
  recordAdmission(ctx, host, before, pin, applicant);

  const [token] = await Promise.all([
    ensureAccount(ctx, name, pin.keyFingerprint).then(() => issueToken(ctx, name)),
    ensureMachine(ctx, host),
  ]);
  const { certificates, machineNetworks } = fleet.policy;
  const families = [...new Set(machineNetworks.map(({ family }) => family))];
  const grant = {
    host: name,
    token,
    families,
    certificates: host.spec?.role === "Bastion" ? "None" : certificates,
  } as const;
  return sealGrant(grant, applicant.replyKey);
}

function checkedIn(host: Host, applicant: Applicant, pin: Pin, now: Date): HostStatus {
  // Nothing that a replaced host left in the status is true of the new one.
  const known: HostStatus = (pinOf(host) && host.status) ?? { phase: "Admitted", conditions: [] };
  const { hardware, secretHash, clientCertificateExpiresAt, servingCertificateExpiresAt } = applicant;
  const isRecent = now.getTime() - Date.parse(known.lastCheckIn ?? "") < CHECK_IN_RESOLUTION_MS;
  return {
    ...withPin(known, pin),
    identity: { serial: hardware.serial, uuid: hardware.uuid, secretHash: secretHash ?? known.identity?.secretHash },
    lastCheckIn: isRecent ? known.lastCheckIn : timestamp(now),
    clientCertificateExpiresAt: later(known.clientCertificateExpiresAt, clientCertificateExpiresAt),
    servingCertificateExpiresAt: later(known.servingCertificateExpiresAt, servingCertificateExpiresAt),
  };
}

function recordAdmission(
  { recorder }: Context,
  host: Host,
  before: Pin | undefined,
  pin: Pin,
  applicant: Applicant,
): void {
  const subject = { resource: HOSTS, metadata: host.metadata };
  const approver = host.spec?.approval?.by;
  if (before?.keyFingerprint !== pin.keyFingerprint) {
    const evidence = pin.admittedBy === "Approval" ? `the approval of ${approver}` : pin.admittedBy;
    recorder.action(
      subject,
      "Admitted",
      `pinned ${pin.keyFingerprint} by ${evidence}, filed as ${applicant.requester}`,
    );
  } else if (before.hardwareDigests?.length && !before.hardwareDigests.some((d) => pin.hardwareDigests?.includes(d))) {
    recorder.action(subject, "HardwareAccepted", `pinned new hardware by the approval of ${approver}`);
  }
}

async function ensureMachine(ctx: Context, host: Host): Promise<void> {
  const { kube, caches, fleet, recorder } = ctx;
  const { name } = host.metadata;
  const replacement = host.spec?.replacement;
  const existing = fleet.machine(name);
  if (existing?.metadata.deletionTimestamp) throw new Error(`Machine ${name} is being deleted: check its finalizers`);
  if (existing !== undefined && existing.metadata.uid !== replacement?.machineUID) return mirrorOntoMachine(ctx, host);

  // The stock approver's two hours run from the Machine's creation, so it is made anew only now that the host is here.
  if (existing !== undefined) {
    await kube.delete(MACHINES, existing.metadata);
    if (fleet.machine(name) === existing) caches.machines.set(machineKey(name), undefined);
    const message = `deleted the old Machine, for the replacement by ${replacement?.by}`;
    recorder.action({ resource: HOSTS, metadata: host.metadata }, "MachineDeleted", message);
  }
  const { labels, annotations, spec = {} } = replacement?.machine ?? {};
  const metadata = {
    name,
    namespace: MACHINE_NAMESPACE,
    labels,
    annotations: { ...annotations, ...mirrorAnnotations(host) },
  };
  caches.machines.remember(await kube.create(MACHINES, { metadata, spec }));
}
