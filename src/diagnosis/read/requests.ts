/** Who is asking, as far as the user of the CLI may see. */
import { CONDITIONS } from "../../api/conditions.ts";
import type { Applicant } from "../../api/enrolment.ts";
import { answerOf, type JoinRequest } from "../../api/join-request.ts";
import { JOIN_KEY_NAME, NAMESPACE } from "../../api/names.ts";
import { SECRETS } from "../../api/resources.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { parseAddress } from "../../net/address.ts";
import { type JoinKey, readJoinKey } from "../../pki/join-key.ts";
import { verifyRequest } from "../../pki/verify-request.ts";
import { type Asking, distinct } from "../../registration/admission/asking.ts";
import { recordedRefusal } from "../../registration/host-status.ts";

/** The right to get the join key's Secret is the right to see serials. Without it there is the controller's summary. */
export class RequestReader {
  readonly #kube: Kube;
  #joinKey: Promise<JoinKey | undefined> | undefined;

  constructor(kube: Kube) {
    this.#kube = kube;
  }

  async unadmitted(requests: readonly JoinRequest[]): Promise<Asking[]> {
    // A request that was challenged is followed at once by the one that counts.
    const open = requests.filter((request) => (answerOf(request)?.status ?? "False") === "False");
    const asking = await Promise.all(
      open.map(async (request) => {
        const applicant = (await this.#open(request)) ?? summarised(request);
        const refusal = recordedRefusal(request, CONDITIONS.admitted);
        return applicant ? { ...applicant, refusal, filedAt: request.metadata.creationTimestamp ?? "" } : [];
      }),
    );
    return distinct(asking.flat());
  }

  async #open(request: JoinRequest): Promise<Applicant | undefined> {
    const secret = { namespace: NAMESPACE, name: JOIN_KEY_NAME };
    const joinKey = await (this.#joinKey ??= this.#kube.get(SECRETS, secret).catch(ignoring(403)).then(readJoinKey));
    const verdict = joinKey && (await verifyRequest(request, joinKey));
    // The summary has the name that the controller found for a host that asked without one.
    return verdict?.ok
      ? { ...verdict.applicant, nodeName: request.status?.nodeName ?? verdict.applicant.nodeName }
      : undefined;
  }
}

function summarised({ spec, status = {} }: JoinRequest): Omit<Asking, "refusal" | "filedAt"> | undefined {
  const { nodeName, address = "", keyFingerprint = "", tpm } = status;
  if (nodeName === undefined) return undefined;
  const unseen = { hardware: { macs: [] }, hardwareDigests: [], replyKey: { x: "", y: "" }, isUnopened: true };
  return { ...unseen, nodeName, address: parseAddress(address), keyFingerprint, tpm, requester: spec?.requester ?? "" };
}
