/** Records that a refused host has presented the proof by which another was just admitted. */
import type { Applicant } from "../../api/enrolment.ts";
import { HOSTS } from "../../api/host.ts";
import { refuse } from "../../api/refusal.ts";
import { recordHistory } from "../../history/record.ts";
import { contestedPin } from "../../host/contest.ts";
import { ownerOf } from "../../host/names.ts";
import { withPin } from "../../host/pin.ts";
import type { Context } from "../shared/context.ts";
import { writeHostStatus } from "../shared/writes.ts";

export async function recordContest(ctx: Context, applicant: Applicant): Promise<void> {
  const { fleet, hostLock, kube, recorder } = ctx;
  const name = ownerOf(applicant.nodeName, fleet);
  await hostLock.run(name, async () => {
    const records = fleet.records(name);
    const { host } = records;
    const pin = contestedPin(applicant, records, kube.transport.serverNow());
    if (host === undefined || pin === undefined) return;
    const detail = `the key ${pin.contestedBy} presented the ${pin.admittedBy} that admitted ${pin.keyFingerprint}`;
    await recordHistory(kube, { host: name, action: "IdentityContested", detail, once: pin.keyFingerprint });
    await writeHostStatus(ctx, host, withPin(host.status, pin));
    recorder.refusal({ resource: HOSTS, metadata: host.metadata }, refuse("IdentityContested", detail));
  });
}
