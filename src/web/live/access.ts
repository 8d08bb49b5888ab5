/** What the user may do. This only decides what the page offers: the API server judges every write itself. */
import { BMC_NAMESPACE } from "../../api/bmc.ts";
import { HOSTS } from "../../api/host.ts";
import { SECRETS } from "../../api/resources.ts";
import type { Kube } from "../../kube/client.ts";
import { mayI, whoAmI } from "../../kube/who-am-i.ts";
import type { Access, Action } from "../view/model.ts";

export async function readAccess(kube: Kube): Promise<Access> {
  const [user, patches, updates, deletes, readsBmcs] = await Promise.all([
    whoAmI(kube),
    mayI(kube, "patch", HOSTS),
    mayI(kube, "update", HOSTS),
    mayI(kube, "delete", HOSTS),
    mayI(kube, "get", SECRETS, BMC_NAMESPACE),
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
