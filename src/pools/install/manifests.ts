/** What `--host-pools` adds to an installation, besides its namespace. */
import { GROUP } from "../../api/names.ts";
import { crd } from "../../install/manifests/crds.ts";
import type { Manifest } from "../../install/manifests/manifest.ts";
import { controllerSubject, grant, type RbacOptions, rule } from "../../install/manifests/rbac.ts";
import { HOST_POOL_DEFINITION, HOST_POOLS } from "../api/host-pool.ts";
import { POOLS_NAMESPACE } from "../api/services.ts";

const NAME = "rollcall-pools";

export function poolCrd(): Manifest {
  return crd(HOST_POOL_DEFINITION);
}

export function poolRbac({ namespace, observeOnly }: Pick<RbacOptions, "namespace" | "observeOnly">): Manifest[] {
  const controller = [controllerSubject(namespace)];
  const read = rule(GROUP, [HOST_POOLS.plural], ["list", "watch"]);
  if (observeOnly) return grant(NAME, undefined, controller, [read]);
  const manage = ["list", "watch", "create", "patch", "delete"];
  return [
    ...grant(NAME, undefined, controller, [read, rule(GROUP, [`${HOST_POOLS.plural}/status`], ["patch"])]),
    ...grant(NAME, POOLS_NAMESPACE, controller, [
      rule("apps", ["deployments"], manage),
      rule("", ["services", "configmaps"], manage),
      // It creates each jump host's own key, and changes no Secret.
      rule("", ["secrets"], ["list", "watch", "create"]),
    ]),
  ];
}
