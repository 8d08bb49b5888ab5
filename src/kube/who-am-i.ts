import type { Kube } from "./client.ts";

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
