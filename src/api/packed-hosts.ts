/**
 * A long inventory on day 1. The installer takes 0.6 s for each object, so the Hosts travel gzipped in a few Secrets,
 * and the controller creates them.
 */
import type { RollcallConfig } from "./config.ts";
import { GROUP } from "./names.ts";
import type { KubeObject } from "./objects.ts";
import { namespaced } from "./resources.ts";

/**
 * On the RollcallConfig: the names of the Secrets, between commas. The controller removes it once it has created their
 * Hosts, and that is the record that it has, because the installer would bring back a Secret that was deleted.
 */
export const PACKED_HOSTS = `${GROUP}/packed-hosts`;
/** Its value is a JSON list of Hosts. */
export const PACKED_KEY = "hosts.json.gz";

/** The Secrets' names begin with this, and it is the name of the roles that the controller has for unpacking them. */
export const PACKS_NAME = "rollcall-packed-hosts";

export const PACKS = namespaced<KubeObject & { data?: Record<string, string> }>("v1", "Secret");

/** While there are any, the inventory is incomplete, so nobody is admitted or adopted. */
export function pendingPacks(config: Pick<RollcallConfig, "metadata"> | undefined): string[] {
  return config?.metadata.annotations?.[PACKED_HOSTS]?.split(",").filter(Boolean) ?? [];
}
