/** A host's own service account, and its tokens. */
import { ANNOTATIONS, HOSTS_NAMESPACE } from "../../api/names.ts";
import type { TokenRequest } from "../../api/objects.ts";
import { SERVICE_ACCOUNTS } from "../../api/resources.ts";
import { recordHistory } from "../../history/record.ts";
import { isBlocked } from "../../host/state.ts";
import { isAccountValid } from "../../host/upkeep.ts";
import { pathOf } from "../../kube/client.ts";
import { keyOf } from "../../kube/store.ts";
import type { Context } from "../shared/context.ts";
import { deleteRights, ensureRights } from "./rights.ts";

/** The shortest that the API server allows. */
const TOKEN_LIFETIME_SECONDS = 600;

/** Resolves with a token of the account. Roles are not watched, so each check-in mends any that somebody deleted. */
export async function openAccount(ctx: Context, name: string, keyFingerprint: string): Promise<string> {
  const { kube, caches, fleet, rightsMadeAhead } = ctx;
  await revokeIfInvalid(ctx, name);
  const account = {
    metadata: { name, namespace: HOSTS_NAMESPACE, annotations: { [ANNOTATIONS.keyFingerprint]: keyFingerprint } },
    automountServiceAccountToken: false,
  };
  const isNew = fleet.account(name) === undefined;
  const hasRights = rightsMadeAhead.delete(name) && isNew;
  if (isNew) caches.accounts.remember(await kube.create(SERVICE_ACCOUNTS, account));
  if (!hasRights) await ensureRights(ctx, name, { mayExist: !isNew });
  return issueToken(ctx, name);
}

export async function revokeIfInvalid(ctx: Context, name: string): Promise<void> {
  const { kube, caches, fleet, recorder } = ctx;
  const account = fleet.account(name);
  const key = account?.metadata.annotations?.[ANNOTATIONS.keyFingerprint];
  const [host, state] = [fleet.host(name), fleet.state(name)];
  // OpenShift's own accounts in this namespace have no key, and share no name with a Host.
  if (account === undefined || (key === undefined && host === undefined) || isAccountValid(account, state)) return;
  const cause = host === undefined ? "its Host is deleted" : isBlocked(state) ? "it is blocked" : "its key is retired";
  const detail = `deleted the account of ${name}: ${cause}`;
  // The binding goes first, since the API server remembers a token for ten seconds. The account goes last, since
  // after a crash it is what tells us that there is still something to revoke.
  await deleteRights(ctx, name);
  await recordHistory(kube, { host: name, action: "Revoked", detail, once: account.metadata.uid });
  await kube.delete(SERVICE_ACCOUNTS, account.metadata);
  caches.accounts.set(keyOf(account.metadata), undefined);
  recorder.action({ resource: SERVICE_ACCOUNTS, ...account }, "Revoked", detail, { key });
}

async function issueToken({ kube }: Context, name: string): Promise<string> {
  const { status } = await kube.transport.json<TokenRequest>({
    method: "POST",
    path: pathOf(SERVICE_ACCOUNTS, { name, namespace: HOSTS_NAMESPACE }, "token"),
    body: { spec: { expirationSeconds: TOKEN_LIFETIME_SECONDS } },
  });
  if (!status?.token) throw new Error(`the API server issued no token for ${name}`);
  return status.token;
}
