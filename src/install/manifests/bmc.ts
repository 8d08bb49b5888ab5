/** Who may read the BMCs' passwords, and who may say where they are sent. */
import { BMC_NAMESPACE } from "../../api/bmc.ts";
import { CONTROLLER_NAME, GROUP, POLICIES } from "../../api/names.ts";
import type { Manifest } from "./manifest.ts";
import { MAY_UNPACK } from "./packed-hosts.ts";
import { policyWithBinding } from "./policy.ts";
import { controllerSubject, grant, rule } from "./rbac.ts";

/** The Role and RoleBinding in the BMCs' namespace. They exist only where power fencing was asked for. */
export const POWER_FENCING_ROLE = "rollcall-power-fencing";

/** `namespace` is the controller's. Without list or watch, it reads only the Secrets that members name. */
export function powerFencingRbac(namespace: string): Manifest[] {
  return grant(POWER_FENCING_ROLE, BMC_NAMESPACE, [controllerSubject(namespace)], [rule("", ["secrets"], ["get"])]);
}

/** Whoever writes `spec.bmc` chooses where a password goes, and RBAC cannot keep the controller from one field. */
export function bmcPolicy(namespace: string): Manifest[] {
  return policyWithBinding({
    name: POLICIES.bmc,
    rule: { group: GROUP, resources: ["hosts"], operations: ["CREATE", "UPDATE"] },
    callers: `request.userInfo.username == 'system:serviceaccount:${namespace}:${CONTROLLER_NAME}'`,
    failurePolicy: "Fail",
    validations: {
      // The Hosts of a packed inventory are the operator's, although the controller creates them.
      "the controller may not change spec.bmc": `
        oldObject == null ? !object.?spec.?bmc.hasValue() || ${MAY_UNPACK} :
        object.?spec.?bmc == oldObject.?spec.?bmc`,
    },
  });
}
