/** The Secrets that carry a long inventory, and the controller's right to unpack them. */
import { gzipSync } from "fflate/browser";
import { CONFIG_NAME, GROUP, NAMESPACE } from "../../api/names.ts";
import { PACKED_KEY, PACKS_NAME } from "../../api/packed-hosts.ts";
import type { Manifest } from "./manifest.ts";
import { controllerSubject, grant, rule } from "./rbac.ts";

/** So many Hosts, each in a file of its own, cost the installer about a minute. */
export const MAX_UNPACKED_HOSTS = 100;

/** The first keeps a Secret's file below the installer's limit, and the second bounds the controller's memory. */
const MAX_PACK = { gzippedBytes: 600 * 1024, jsonBytes: 4 * 1024 * 1024 };

export function packs(hosts: readonly Manifest[]): Manifest[] {
  return gzipped(hosts).map((bytes, index) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: NAMESPACE, name: `${PACKS_NAME}-${index + 1}` },
    immutable: true,
    data: { [PACKED_KEY]: Buffer.from(bytes).toString("base64") },
  }));
}

function gzipped(hosts: readonly Manifest[]): Uint8Array[] {
  const json = Buffer.from(JSON.stringify(hosts));
  const isOne = hosts.length === 1;
  if (json.length <= MAX_PACK.jsonBytes || isOne) {
    // Node's own zlib gives other bytes with each version and CPU.
    const bytes = gzipSync(json, { level: 9, mtime: 0 });
    if (bytes.length <= MAX_PACK.gzippedBytes || isOne) return [bytes];
  }
  const half = Math.ceil(hosts.length / 2);
  return [hosts.slice(0, half), hosts.slice(half)].flatMap(gzipped);
}

export function unpackingRights(namespace: string, secrets: string[]): Manifest[] {
  const controller = [controllerSubject(namespace)];
  return [
    ...grant(PACKS_NAME, NAMESPACE, controller, [rule("", ["secrets"], ["get"], secrets)]),
    ...grant(PACKS_NAME, undefined, controller, [
      rule(GROUP, ["rollcallconfigs"], ["patch"], [CONFIG_NAME]),
      // It empties this role when it is done. RBAC then lets it put nothing back.
      rule("rbac.authorization.k8s.io", ["clusterroles"], ["patch"], [PACKS_NAME]),
    ]),
  ];
}

/** A CEL condition: the caller still has the right to unpack. */
export const MAY_UNPACK = `authorizer.group('${GROUP}').resource('rollcallconfigs').name('${CONFIG_NAME}').check('patch').allowed()`;

/** Whether it is one of the Secrets or rights above. */
export function servesUnpacking({ metadata }: Manifest): boolean {
  return metadata.name.startsWith(PACKS_NAME);
}
