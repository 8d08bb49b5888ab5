import { JOIN_REQUESTS } from "../../api/join-request.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import { NAMESPACE, POLICIES, POLICY_PROBE_NAME, probeNameOf } from "../../api/names.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { Resource } from "../../api/resources.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import { hasStatus } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";

/** Makes a forbidden dry run against each policy, and names those that let it through. */
export async function unenforcedPolicies(kube: Kube, machines: MachineKind): Promise<string[]> {
  async function probe<T extends KubeObject>(policy: string, resource: Resource<T>, object: T): Promise<string[]> {
    try {
      await kube.create(resource, object, { dryRun: true });
    } catch (error) {
      if (!hasStatus(error, 403, 404, 409, 422)) throw error;
      if (error.message.includes(`ValidatingAdmissionPolicy '${policy}'`)) return [];
    }
    return [policy];
  }
  const name = POLICY_PROBE_NAME;
  const forged = { metadata: { name, namespace: NAMESPACE }, spec: { requester: "somebody else", request: "" } };
  const others = Object.values(POLICIES).filter((each) => each !== POLICIES.joinRequests && each !== POLICIES.machines);
  const found = await Promise.all([
    ...others.map((policy) =>
      probe(policy, RETIREMENTS, { metadata: { name: probeNameOf(policy) }, spec: { host: name, nodeName: name } }),
    ),
    probe(POLICIES.joinRequests, JOIN_REQUESTS, forged),
    probe(POLICIES.machines, machines, { metadata: { name, namespace: machines.namespace } }),
  ]);
  return found.flat();
}
