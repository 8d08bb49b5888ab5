/** What `rollcall doctor` checks about the requests that hosts file: that their agents can, and their TPMs pass. */
import { clusterScoped } from "../../api/resources.ts";
import type { Policy } from "../../fleet/policy.ts";
import { outdatedPools } from "../../install/manifests/agent-protocol.ts";
import type { Manifest } from "../../install/manifests/manifest.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { TpmRoots } from "../../pki/tpm-roots.ts";
import { type Check, check, given } from "./check.ts";

const MACHINE_CONFIGS = clusterScoped<Manifest>("machineconfiguration.openshift.io/v1", "MachineConfig");

export async function joinChecks(kube: Kube, { tpmRoots }: Policy): Promise<Check[]> {
  const ours = await kube
    .list(MACHINE_CONFIGS, { labelSelector: "app.kubernetes.io/name=rollcall" })
    .catch((error: unknown) => (hasStatus(error, 404) ? [] : ignoring(403)(error)));
  const pools = outdatedPools(ours ?? []);
  const agents = given(
    ours,
    "list MachineConfigs",
    check(
      "agent pools",
      "fail",
      pools.map((pool) => `the agent in pool ${pool} is refused with AgentOutdated`),
      "no pool has an agent that is too old",
      `their nodes keep running, but no host can join or check in: rollcall install --agent ${pools.join(",")}`,
    ),
  );
  if (tpmRoots === undefined) return [agents];
  const { problems } = new TpmRoots(tpmRoots);
  const remedy = "a TPM that needs such a certificate is refused, so correct tpmRoots: oc edit rollcallconfig cluster";
  return [agents, check("tpmRoots", "fail", problems, "every certificate chains to a root", remedy)];
}
