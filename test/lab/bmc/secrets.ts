import type { Rollcall } from "../cluster/rollcall.ts";
import { PASSWORD, USERNAME } from "./bmc.ts";

export const BMC_SECRETS = "/api/v1/namespaces/rollcall-bmc/secrets";

/** With the line break that a file would leave in it. */
export function createBmcSecret(lab: Rollcall, name = "default", password = PASSWORD): Promise<unknown> {
  const stringData = { username: USERNAME, password: `${password}\n` };
  return lab.admin.create(BMC_SECRETS, { metadata: { name }, stringData });
}
