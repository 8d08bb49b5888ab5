/** What the user may do. This only decides what the page offers: the API server judges every write itself. */
import { BMC_NAMESPACE } from "../../api/bmc.ts";
import { HOSTS } from "../../api/host.ts";
import { groupOf, type Resource, SECRETS } from "../../api/resources.ts";
import type { Kube } from "../../kube/client.ts";
import { whoAmI } from "../../kube/who-am-i.ts";
import type { Access, Action } from "../view/model.ts";

export async function readAccess(kube: Kube): Promise<Access> {
  const [user, patches, updates, deletes, readsBmcs] = await Promise.all([
    whoAmI(kube),
    may(kube, "patch", HOSTS),
    may(kube, "update", HOSTS),
    may(kube, "delete", HOSTS),
    may(kube, "get", SECRETS, BMC_NAMESPACE),
  ]);
  const allowed: Record<Action, boolean> = {
    approve: patches,
    replace: patches,
    block: patches,
    unblock: patches,
    remove: patches && deletes,
    powerStatus: patches && readsBmcs,
    powerOn: patches && readsBmcs,
    powerOff: patches && readsBmcs,
    powerCycle: patches && readsBmcs,
    apply: updates,
  };
  const actions = (Object.keys(allowed) as Action[]).filter((action) => allowed[action]);
  return { user, actions, seesProofs: patches || updates };
}

async function may(kube: Kube, verb: string, resource: Resource<unknown>, namespace?: string): Promise<boolean> {
  const resourceAttributes = { verb, group: groupOf(resource), resource: resource.plural, namespace };
  const review = await kube.transport.json<{ status?: { allowed?: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } },
  });
  return review.status?.allowed === true;
}
