/** What `rollcall doctor` checks about the way in which Rollcall was installed. */
import type { RollcallConfig } from "../../api/config.ts";
import type { Host } from "../../api/host.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import { NAMESPACE } from "../../api/names.ts";
import type { Deployment } from "../../api/objects.ts";
import { PACKED_HOSTS, PACKS, pendingPacks } from "../../api/packed-hosts.ts";
import { machineKindIn } from "../../install/manifests/controller.ts";
import { IMAGE_CONFIGS, REGISTRY_REMEDY, registryProblem } from "../../install/site/images.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { counted } from "../../text/lists.ts";
import { type Check, check, given } from "./check.ts";

interface Installed {
  readonly deployment: Deployment | undefined;
  /** Unset if they may not be listed. */
  readonly deployments: readonly Deployment[] | undefined;
  readonly config: RollcallConfig | undefined;
  readonly machines: MachineKind;
  readonly hosts: readonly Host[];
}

export async function installChecks(kube: Kube, installed: Installed): Promise<Check[]> {
  const { image, args } = installed.deployment?.spec?.template.spec?.containers[0] ?? {};
  const forbidden = image && registryProblem(image, await kube.get(IMAGE_CONFIGS, { name: "cluster" }));
  const ofDeployment = [
    checkMachines(installed, args && machineKindIn(args)),
    check(
      "image",
      "fail",
      forbidden ? [forbidden] : [],
      "no registry policy forbids it",
      `new nodes cannot pull it: ${REGISTRY_REMEDY}`,
    ),
  ];
  return [
    ...ofDeployment.map((each) => given(installed.deployments, "list Deployments", each)),
    ...(await checkPacks(kube, pendingPacks(installed.config))),
  ];
}

function checkMachines({ machines, hosts }: Installed, ofController: MachineKind = machines): Check {
  const ofMetal3 = hosts.filter(({ status }) => status?.managedBy === "Metal3").length;
  const leftAlone = ofMetal3 > 0 ? `; Metal3 manages ${counted(ofMetal3, "host")}, which Rollcall leaves alone` : "";
  return check(
    "machines",
    "fail",
    ofController === machines
      ? []
      : [`the controller uses ${ofController.kind}s, and the cluster is set up for ${machines.kind}s`],
    `each host has a ${machines.kind} in ${machines.namespace}${leftAlone}`,
    `run: rollcall install, or render again with --machine-kind ${machines.kind}`,
  );
}

async function checkPacks(kube: Kube, names: readonly string[]): Promise<Check[]> {
  if (names.length === 0) return [];
  const problems = names.map(async (name) => {
    const isMissing = await kube.get(PACKS, { namespace: NAMESPACE, name }).then((pack) => !pack, ignoring(403));
    return `the Secret ${NAMESPACE}/${name} ${isMissing ? "is missing" : "is not unpacked yet"}`;
  });
  const remedy =
    'no host is admitted until the controller has created the Hosts in these Secrets. If this lasts, run "rollcall inventory apply FILE", and then: ' +
    `oc annotate rollcallconfig cluster ${PACKED_HOSTS}-`;
  return [check("inventory", "fail", await Promise.all(problems), "", remedy)];
}
