/** Carrying out an admission: pin the key, ensure the Machine and the account, and seal a token. */
import type { Applicant } from "../../api/enrolment.ts";
import { type Host, HOSTS, type HostStatus, type Pin } from "../../api/host.ts";
import { timestamp } from "../../api/objects.ts";
import { newHost } from "../../host/copy.ts";
import { isComingBack } from "../../host/cut-off.ts";
import { nameToTake } from "../../host/nameless.ts";
import { withPin } from "../../host/pin.ts";
import { isSameHardware } from "../../host/proofs.ts";
import { approvalOf, type HostState, pinOf } from "../../host/state.ts";
import { sealGrant } from "../../pki/sealed-grant.ts";
import type { Admitted } from "../../registration/admission/admit.ts";
import { later } from "../../registration/host-status.ts";
import { openAccount } from "../reconcilers/accounts.ts";
import { completeCopy, ensureMachine } from "../reconcilers/host-machine.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";

/** Finer than this, every reboot would rewrite the Host. */
const CHECK_IN_RESOLUTION_MS = 60 * 60_000;

/** Resolves with the sealed grant. The caller holds the Host's lock. */
export async function enrol(ctx: Context, applicant: Applicant, { host: name, pin }: Admitted): Promise<string> {
  const { kube, caches, fleet } = ctx;
  if (fleet.host(name) === undefined) await completeCopy(ctx, fleet.records(name));
  const listed =
    fleet.host(name) ?? caches.hosts.remember(await kube.create(HOSTS, newHost(name, fleet.machine(name))));
  const state = fleet.state(name);
  const before = pinOf(state);
  if (before === undefined) ctx.backgroundWrites.slowDown();
  // The pin comes first and is conditional on the version that the decision saw. All that follows derives from it.
  const host = await writeHostStatus(
    ctx,
    listed,
    checkedIn(before && listed.status, applicant, pin, kube.transport.serverNow()),
  );
  recordAdmission(ctx, host, state, pin, applicant);

  const [token] = await Promise.all([openAccount(ctx, name, pin.keyFingerprint), ensureMachine(ctx, host)]);
  const { certificates, machineNetworks } = fleet.policy;
  const families = [...new Set(machineNetworks.map(({ family }) => family))];
  // A host that Metal3 manages files no CSR of its own.
  const approver = fleet.records(name).metal3 === undefined ? certificates : "MachineApprover";
  const grant = {
    host: name,
    token,
    nodeName: nameToTake(fleet.records(name)),
    machines: fleet.machineKind,
    wasCutOff: isComingBack(applicant.nodeName, fleet.records(name), kube.transport.serverNow()),
    families,
    certificates: host.spec?.role === "Bastion" ? "None" : approver,
  } as const;
  return sealGrant(grant, applicant.replyKey);
}

function checkedIn(status: HostStatus | undefined, applicant: Applicant, pin: Pin, now: Date): HostStatus {
  // Nothing that a replaced host left in the status is true of the new one.
  const known: HostStatus = status ?? { phase: "Admitted", conditions: [] };
  const { hardware, secretHash, clientCertificateExpiresAt, servingCertificateExpiresAt } = applicant;
  const isRecent = now.getTime() - Date.parse(known.lastCheckIn ?? "") < CHECK_IN_RESOLUTION_MS;
  return {
    ...withPin(known, pin),
    identity: { serial: hardware.serial, uuid: hardware.uuid, secretHash: secretHash ?? known.identity?.secretHash },
    macs: hardware.macs.length > 0 ? [...hardware.macs] : undefined,
    lastCheckIn: isRecent ? known.lastCheckIn : timestamp(now),
    clientCertificateExpiresAt: later(known.clientCertificateExpiresAt, clientCertificateExpiresAt),
    servingCertificateExpiresAt: later(known.servingCertificateExpiresAt, servingCertificateExpiresAt),
  };
}

function recordAdmission({ recorder }: Context, host: Host, state: HostState, pin: Pin, applicant: Applicant): void {
  const subject = { resource: HOSTS, metadata: host.metadata };
  const [before, approver] = [pinOf(state), approvalOf(state)?.by];
  if (before?.keyFingerprint !== pin.keyFingerprint) {
    const evidence = pin.admittedBy === "Approval" ? `the approval of ${approver}` : pin.admittedBy;
    recorder.action(
      subject,
      "Admitted",
      `pinned ${pin.keyFingerprint} by ${evidence}, filed as ${applicant.requester}`,
    );
  } else if (before.hardwareDigests?.length && !isSameHardware(before.hardwareDigests, applicant)) {
    recorder.action(subject, "HardwareAccepted", `pinned new hardware by the approval of ${approver}`);
  }
  if (before?.keyFingerprint === pin.keyFingerprint && before.tpm !== pin.tpm) {
    const change = pin.tpm === undefined ? `dropped the TPM ${before.tpm}` : `pinned the TPM ${pin.tpm}`;
    const evidence = before.tpm === undefined ? "a request signed with the pinned key" : `the approval of ${approver}`;
    recorder.action(subject, pin.tpm === undefined ? "TPMDropped" : "TPMPinned", `${change} by ${evidence}`);
  }
}
