/** What `rollcall doctor` looks at. */
import { CONFIGS } from "../../api/config.ts";
import { HOSTS } from "../../api/host.ts";
import { JOIN_REQUESTS } from "../../api/join-request.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import { BOOTSTRAP_USER, CLIENT_SIGNER, CONFIG_NAME, CONTROLLER_NAME, NAMESPACE } from "../../api/names.ts";
import type { Deployment, KubeObject } from "../../api/objects.ts";
import { platformOf, platformProblem } from "../../api/platform.ts";
import * as resources from "../../api/resources.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { unenforcedPolicies } from "../../fleet/live/policy-probe.ts";
import { policyFrom } from "../../fleet/policy.ts";
import { abilitiesOf, type Release, whyNoAgents } from "../../install/manifests/abilities.ts";
import { POD_LABELS } from "../../install/manifests/controller.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { keyOf } from "../../kube/store.ts";
import { mayI } from "../../kube/who-am-i.ts";
import { describeError } from "../../runtime/text.ts";
import { counted } from "../../text/lists.ts";
import { goneQuiet, nearExpiry, outsidePolicy, tooSmallMtu } from "../health.ts";
import { rowsOf } from "../rows.ts";
import { type Check, check, given } from "./check.ts";
import { doorChecks } from "./door-checks.ts";
import { installChecks } from "./install-checks.ts";
import { joinChecks } from "./join-checks.ts";
import { leaderOf } from "./leader.ts";
import { releaseOf } from "./release.ts";
import { tableOf } from "./table.ts";

const CRON_JOBS = resources.namespaced<KubeObject>("batch/v1", "CronJob");

export async function examine(kube: Kube): Promise<Check[]> {
  const cluster = { name: "cluster" };
  const machines = await machineKindOf(kube);
  const [hosts, requests, nodeRows, release, infrastructure, network, config, deployments, unenforced, cronJobs, csrs] =
    await Promise.all([
      kube.list(HOSTS),
      kube.list(JOIN_REQUESTS, { namespace: NAMESPACE }),
      tableOf(kube, resources.NODES),
      releaseOf(kube),
      kube.get(resources.INFRASTRUCTURES, cluster),
      kube.get(resources.CLUSTER_NETWORKS, cluster),
      kube.get(CONFIGS, { name: CONFIG_NAME }),
      kube.list(resources.DEPLOYMENTS).catch(ignoring(403)),
      probePolicies(kube, machines),
      kube.list(CRON_JOBS).catch(ignoring(403)),
      kube.list(resources.CSRS, { fieldSelector: `spec.signerName=${CLIENT_SIGNER}` }),
    ]);
  const now = kube.transport.serverNow();
  const policy = policyFrom(config, infrastructure, network);
  const nodes = nodeRows.map((row) => ({ name: String(row["Name"]), address: String(row["Internal-IP"]) }));
  const ours = deployments?.find(({ spec }) =>
    Object.entries(POD_LABELS).every(([key, value]) => spec?.selector.matchLabels?.[key] === value),
  );
  const running = deployments?.filter(({ spec }) => spec?.replicas !== 0);
  const mentioning = (pattern: RegExp, kind: string, objects: readonly (KubeObject & { spec?: unknown })[] = []) =>
    objects
      .filter(({ spec }) => pattern.test(JSON.stringify(spec)))
      .map(({ metadata }) => `${kind} ${keyOf(metadata)}`);
  const approves = /certificate\W+approve/;
  const byHand = csrs.filter(
    ({ spec, status }) => spec.username === BOOTSTRAP_USER && status?.conditions?.[0]?.reason === "KubectlApprove",
  );

  return [
    checkPlatform(release, platformProblem(platformOf(infrastructure), machines), hosts.length > 0),
    await checkController(kube, ours, deployments !== undefined),
    ...(await doorChecks(kube, { hosts, nodeNames: nodes.map(({ name }) => name), machines, csrs, policy, now })),
    ...(await installChecks(kube, { deployment: ours, deployments, config, machines, hosts })),
    ...(await joinChecks(kube, policy)),
    check(
      "config",
      "fail",
      policy.problem ? [`${policy.problem}, so no new host or address is accepted`] : [],
      "RollcallConfig is valid",
      "run: rollcall install, or: oc edit rollcallconfig cluster",
    ),
    // A controller that only serves annotated Machines needs none.
    given(
      unenforced,
      "make the dry runs that test the admission policies",
      check(
        "policies",
        hosts.length > 0 ? "fail" : "warn",
        unenforced?.map((name) => `${name} is not enforced`) ?? [],
        "the admission policies are enforced",
        "no host gets a token until you run: rollcall install",
      ),
    ),
    given(
      deployments,
      "list Deployments",
      check(
        "linker",
        "fail",
        mentioning(/machine-node-linker[^"]*[:@]/, "Deployment", running),
        "machine-node-linker is not running",
        "machine-node-linker accepts hosts' addresses without validating them: scale it to 0",
      ),
    ),
    given(
      deployments && cronJobs,
      "list Deployments and CronJobs",
      check(
        "approvers",
        "warn",
        [
          ...mentioning(approves, "Deployment", running),
          ...mentioning(approves, "CronJob", cronJobs),
          ...byHand.map(({ metadata }) => `CSR ${metadata.name} was approved by hand or by a script`),
        ],
        "found nothing that approves every CSR",
        "whatever approves every CSR lets in anyone who has the bootstrap credential: stop it",
      ),
    ),
    check(
      "hosts",
      "warn",
      rowsOf(hosts, requests).flatMap(({ name, host, state, reason }) =>
        host === undefined || state === "Blocked" || (state === "Joined" && !reason)
          ? []
          : `${name}: ${reason ?? state}`,
      ),
      "no listed host is waiting or refused",
      "see why: rollcall explain NAME",
    ),
    check(
      "nodes",
      "warn",
      outsidePolicy(nodes, policy),
      `${counted(nodes.length, "Node")} within the policy`,
      "the policy will refuse these Nodes' addresses or names: oc edit rollcallconfig cluster",
    ),
    check(
      "mtu",
      "fail",
      tooSmallMtu(hosts, network),
      "no host's MTU is too small",
      "raise the MTU of these hosts' links",
    ),
    check(
      "certificates",
      "warn",
      nearExpiry(hosts, now),
      "no kubelet certificate is about to expire",
      "see why kubelet has not renewed: rollcall explain NAME",
    ),
    check(
      "agents",
      "warn",
      goneQuiet(hosts, now),
      "every admitted host has checked in within a day",
      "on the host: rollcall-agent status",
    ),
  ];
}

async function probePolicies(kube: Kube, machines: MachineKind): Promise<string[] | undefined> {
  const rights = await Promise.all([
    mayI(kube, "create", JOIN_REQUESTS, NAMESPACE),
    mayI(kube, "create", machines, machines.namespace),
    mayI(kube, "create", RETIREMENTS),
  ]);
  return rights.every(Boolean) ? unenforcedPolicies(kube, machines) : undefined;
}

function checkPlatform(release: Release, unsupported: string | undefined, hasHosts: boolean): Check {
  const problems = unsupported === undefined ? [] : [unsupported];
  try {
    if (!abilitiesOf(release).agents && hasHosts) problems.push(whyNoAgents(release));
  } catch (error) {
    problems.push(describeError(error));
  }
  return check(
    "platform",
    "fail",
    problems,
    `${release.product} ${release.version} is supported`,
    "Rollcall cannot serve hosts on this cluster",
  );
}

async function checkController(
  kube: Kube,
  deployment: Deployment | undefined,
  seesDeployments: boolean,
): Promise<Check> {
  const namespace = deployment?.metadata.namespace ?? NAMESPACE;
  const remedy = `see: oc -n ${namespace} describe deployment ${CONTROLLER_NAME}; if its pods cannot start: rollcall recover`;
  if (deployment?.spec?.template.spec?.containers[0]?.args?.includes("--observe-only")) {
    return check("controller", "warn", ["it only observes"], "", "to let it act, run: rollcall install");
  }
  const leader = await leaderOf(kube);
  const [available, wanted] = [deployment?.status?.availableReplicas ?? 0, deployment?.spec?.replicas ?? 0];
  const problems = [
    ...(leader ? [] : ["no controller holds the Lease"]),
    ...(seesDeployments && deployment === undefined ? ["it has no Deployment"] : []),
    ...(available < wanted ? [`${available} of ${wanted} replicas are available`] : []),
  ];
  return check("controller", leader ? "warn" : "fail", problems, `${leader} leads`, remedy);
}
