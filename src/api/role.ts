/** What a Host's `role` can be. */
import * as v from "valibot";
import { openApi } from "./fields.ts";

export const ROLES = ["Worker", "Infra", "APIServer", "ControlPlane", "Bastion"] as const;
export type BuiltInRole = (typeof ROLES)[number];

/** The prefix keeps a misspelt built-in role from becoming a role of its own. */
const CUSTOM = "Custom:";
export type HostRole = BuiltInRole | `${typeof CUSTOM}${string}`;

const CUSTOM_ROLE = `^${CUSTOM}[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$`;
/** OpenShift takes a node with one of these role labels for a member of the control plane. */
const MASTER_ROLE = `^${CUSTOM}(master|control-plane|arbiter)$`;

export const ROLE_FORMS = `${ROLES.join(", ")}, or ${CUSTOM}NAME for a custom pool that is not the control plane's`;

export function isRole(text: string): text is HostRole {
  return (
    ROLES.some((role) => role === text) || (new RegExp(CUSTOM_ROLE).test(text) && !new RegExp(MASTER_ROLE).test(text))
  );
}

export const Role = v.pipe(
  v.string(),
  v.check(isRole, `must be one of ${ROLE_FORMS}`),
  openApi({ anyOf: [{ enum: ROLES }, { pattern: CUSTOM_ROLE }], not: { pattern: MASTER_ROLE } }),
) as v.GenericSchema<HostRole>;

/** Takes any letter case. */
export function parseRole(text: string): HostRole | undefined {
  const folded = text.trim().toLowerCase();
  const role = ROLES.find((each) => each.toLowerCase() === folded) ?? folded.replace(/^custom: */, CUSTOM);
  return isRole(role) ? role : undefined;
}

export function customRoleLabel(role: HostRole | undefined): string | undefined {
  return role?.startsWith(CUSTOM) ? `node-role.kubernetes.io/${role.slice(CUSTOM.length)}` : undefined;
}
