/** A host's own service account, and the Role that gives it one Machine. */
import { ANNOTATIONS, hostRoleName, HOSTS_NAMESPACE } from "../../api/names.ts";
import type { KubeObject, TokenRequest } from "../../api/objects.ts";
import { groupOf, type Resource, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS } from "../../api/resources.ts";
import { recordHistory } from "../../history/record.ts";
import { isBlocked } from "../../host/state.ts";
import { isAccountValid } from "../../host/upkeep.ts";
import { ignoring } from "../../kube/api-error.ts";
import { pathOf } from "../../kube/client.ts";
import { keyOf } from "../../kube/store.ts";
import type { Context } from "../shared/context.ts";

/** The shortest that the API server allows. */
const TOKEN_LIFETIME_SECONDS = 600;

/** Roles are not watched. Looking for them at each check-in mends any that somebody deleted. */
export async function ensureAccount(ctx: Context, name: string, keyFingerprint: string): Promise<void> {
  const { kube, caches, fleet } = ctx;
  await revokeIfInvalid(ctx, name);
  const metadata = { name: hostRoleName(name), namespace: fleet.machineKind.namespace };
  const rule = {
    apiGroups: [groupOf(fleet.machineKind)],
    resources: [fleet.machineKind.plural],
    verbs: ["get", "watch", "patch"],
  };
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: metadata.name };
  const subjects = [{ kind: "ServiceAccount", namespace: HOSTS_NAMESPACE, name }];
  const account = {
    metadata: { name, namespace: HOSTS_NAMESPACE, annotations: { [ANNOTATIONS.keyFingerprint]: keyFingerprint } },
    automountServiceAccountToken: false,
  };
  const isNew = fleet.account(name) === undefined;
  if (isNew) caches.accounts.remember(await kube.create(SERVICE_ACCOUNTS, account));
  // To rule out escalation, the API server reads every binding in the namespace for each create, even one that
  // conflicts. A check-in that relied on the conflict would cost more the larger the fleet is.
  async function ensure<T extends KubeObject>(resource: Resource<T>, object: T): Promise<void> {
    if (!isNew && (await kube.get(resource, metadata)) !== undefined) return;
    await kube.create(resource, object).catch(ignoring(409));
  }
  // The API server checks a binding against the Role that it names, so the Role comes first.
  await ensure(ROLES, { metadata, rules: [{ ...rule, resourceNames: [name] }] });
  await ensure(ROLE_BINDINGS, { metadata, roleRef, subjects });
}

export async function revokeIfInvalid({ kube, caches, fleet, recorder }: Context, name: string): Promise<void> {
  const account = fleet.account(name);
  const key = account?.metadata.annotations?.[ANNOTATIONS.keyFingerprint];
  const [host, state] = [fleet.host(name), fleet.state(name)];
  // OpenShift's own accounts in this namespace have no key, and share no name with a Host.
  if (account === undefined || (key === undefined && host === undefined) || isAccountValid(account, state)) return;
  const role = { name: hostRoleName(name), namespace: fleet.machineKind.namespace };
  const cause = host === undefined ? "its Host is deleted" : isBlocked(state) ? "it is blocked" : "its key is retired";
  const detail = `deleted the account of ${name}: ${cause}`;
  // The binding goes first, since the API server remembers a token for ten seconds. The account goes last, since
  // after a crash it is what tells us that there is still something to revoke.
  await kube.delete(ROLE_BINDINGS, role);
  await kube.delete(ROLES, role);
  await recordHistory(kube, { host: name, action: "Revoked", detail, once: account.metadata.uid });
  await kube.delete(SERVICE_ACCOUNTS, account.metadata);
  caches.accounts.set(keyOf(account.metadata), undefined);
  recorder.action({ resource: SERVICE_ACCOUNTS, ...account }, "Revoked", detail, { key });
}

export async function issueToken({ kube }: Context, name: string): Promise<string> {
  const { status } = await kube.transport.json<TokenRequest>({
    method: "POST",
    path: pathOf(SERVICE_ACCOUNTS, { name, namespace: HOSTS_NAMESPACE }, "token"),
    body: { spec: { expirationSeconds: TOKEN_LIFETIME_SECONDS } },
  });
  if (!status?.token) throw new Error(`the API server issued no token for ${name}`);
  return status.token;
}
