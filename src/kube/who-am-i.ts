import type { Kube, Resource } from "./client.ts";

const users = new WeakMap<Kube, Promise<string>>();

/** The user name under which the API server knows us. It is asked once for each client. */
export function whoAmI(kube: Kube): Promise<string> {
  const user = users.get(kube) ?? review(kube);
  users.set(kube, user);
  user.catch(() => users.delete(kube));
  return user;
}

async function review(kube: Kube): Promise<string> {
  const { status } = await kube.transport.json<{ status?: { userInfo?: { username?: string } } }>({
    method: "POST",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    body: { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" },
  });
  return status?.userInfo?.username ?? "unknown";
}

/** Whether RBAC lets us do this, whatever an admission policy would then say. */
export async function mayI(kube: Kube, verb: string, kind: Resource<unknown>, namespace?: string): Promise<boolean> {
  const group = kind.apiVersion.includes("/") ? kind.apiVersion.split("/")[0] : "";
  const { status } = await kube.transport.json<{ status?: { allowed?: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { spec: { resourceAttributes: { verb, group, resource: kind.plural, namespace } } },
  });
  return status?.allowed === true;
}
