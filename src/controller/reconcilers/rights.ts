/** The Role and binding that give a host's account its one Machine. */
import { hostRoleName, HOSTS_NAMESPACE } from "../../api/names.ts";
import type { KubeObject } from "../../api/objects.ts";
import { groupOf, type Resource, ROLE_BINDINGS, ROLES } from "../../api/resources.ts";
import { awaitsFirstAdmission } from "../../host/upkeep.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Context } from "../shared/context.ts";

/**
 * Makes them as soon as a Host is listed, since they are the slowest writes of a join: to rule out escalation, the API
 * server reads every binding in the namespace. They give nobody anything until the admission makes the account and
 * the Machine that they name.
 */
export function reconcileRights(ctx: Context): void {
  const { caches, fleet, guard, hostLock, rightsMadeAhead } = ctx;
  const isWanted = (name: string) => awaitsFirstAdmission(fleet.records(name)) && fleet.account(name) === undefined;
  const isDue = (name: string) => guard.enforced && isWanted(name) !== rightsMadeAhead.has(name);
  const queue = ctx.queue("rights", 1, async (name) => {
    if (!isDue(name)) return;
    await ctx.backgroundWrites.awaitTurn();
    await hostLock.run(name, async () => {
      if (!isDue(name)) return;
      if (rightsMadeAhead.has(name)) return deleteRights(ctx, name);
      await ensureRights(ctx, name, { mayExist: true });
      rightsMadeAhead.add(name);
    });
  });
  const consider = (name = "") => isDue(name) && queue.add(name);
  for (const cache of [caches.hosts, caches.accounts]) {
    cache.onChange((before, after) => consider((after ?? before)?.metadata.name));
  }
  guard.onEnforced(() => {
    for (const name of [...rightsMadeAhead, ...[...caches.hosts.values()].map(({ metadata }) => metadata.name)]) {
      consider(name);
    }
  });
}

/** A create that conflicts costs the escalation check too, so those that `mayExist` are looked for first. */
export async function ensureRights(ctx: Context, name: string, { mayExist }: { mayExist: boolean }): Promise<void> {
  const { kube, fleet } = ctx;
  const metadata = { name: hostRoleName(name), namespace: fleet.machineKind.namespace };
  const rule = {
    apiGroups: [groupOf(fleet.machineKind)],
    resources: [fleet.machineKind.plural],
    verbs: ["get", "watch", "patch"],
    resourceNames: [name],
  };
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: metadata.name };
  const subjects = [{ kind: "ServiceAccount", namespace: HOSTS_NAMESPACE, name }];
  async function ensure<T extends KubeObject>(resource: Resource<T>, object: T): Promise<void> {
    if (mayExist && (await kube.get(resource, metadata)) !== undefined) return;
    await kube.create(resource, object).catch(ignoring(409));
  }
  // The API server checks a binding against the Role that it names, so the Role comes first.
  await ensure(ROLES, { metadata, rules: [rule] });
  await ensure(ROLE_BINDINGS, { metadata, roleRef, subjects });
}

export async function deleteRights({ kube, fleet, rightsMadeAhead }: Context, name: string): Promise<void> {
  const role = { name: hostRoleName(name), namespace: fleet.machineKind.namespace };
  await kube.delete(ROLE_BINDINGS, role);
  await kube.delete(ROLES, role);
  rightsMadeAhead.delete(name);
}
