import type { Finding } from "../diagnosis/findings.ts";
import type { Found } from "../diagnosis/read/look-up.ts";
import { hardwareOf } from "../host/proofs.ts";
import type { Kube } from "../kube/client.ts";
import { asResult } from "../redfish/bmc-error.ts";
import { accessTo, withRemedy } from "../redfish/host-bmc.ts";
import { Logins } from "../redfish/logins.ts";
import { powerOf } from "../redfish/power.ts";
import { DIRECT } from "../redfish/route.ts";

/** What `explain` adds about a host that is silent. Gives nothing where the BMC is not pinned, or not the user's to read. */
export async function powerFinding(kube: Kube, found: Found): Promise<Finding | undefined> {
  const bmc = found.host?.spec?.bmc;
  if (bmc?.certificateFingerprint === undefined) return undefined;
  const note = (message: string): Finding => ({ step: "request", state: "note", message });
  try {
    const state = await new Logins(DIRECT).use(await accessTo(kube, bmc), (client) =>
      powerOf(client, hardwareOf(found)),
    );
    return note(
      state === "Off"
        ? `its BMC reports that it is Off: rollcall power ${found.name} on`
        : `its BMC reports that it is ${state}`,
    );
  } catch (error) {
    const failure = asResult(error);
    if (failure.reason === "CredentialsForbidden") return undefined;
    return note(`its power is unknown: ${withRemedy(failure, found.name, bmc)}`);
  }
}
