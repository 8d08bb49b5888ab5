import { CONDITIONS } from "../../api/conditions.ts";
import type { JoinRequest } from "../../api/join-request.ts";
import { verifyRequest } from "../../pki/verify-request.ts";
import { type Asking, distinct } from "../../registration/admission/asking.ts";
import { recordedRefusal } from "../../registration/host-status.ts";

export async function unadmitted(requests: readonly JoinRequest[]): Promise<Asking[]> {
  const open = requests.filter(({ status }) => status?.sealedToken === undefined);
  const verdicts = await Promise.all(open.map(verifyRequest));
  const asking = open.flatMap((request, index) => {
    const verdict = verdicts[index];
    const seen = {
      refusal: recordedRefusal(request, CONDITIONS.admitted),
      filedAt: request.metadata.creationTimestamp ?? "",
    };
    return verdict?.ok ? { ...verdict.applicant, ...seen } : [];
  });
  return distinct(asking);
}
