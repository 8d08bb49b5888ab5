import type { Kube } from "../kube/client.ts";

/** The user name under which the API server knows us, for the record of a decision. */
export async function whoAmI(kube: Kube): Promise<string> {
  const review = await kube.transport.json<{ status?: { userInfo?: { username?: string } } }>({
    method: "POST",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    body: { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" },
  });
  return review.status?.userInfo?.username ?? "unknown";
}
