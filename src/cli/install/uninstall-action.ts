import { BMC_NAMESPACE } from "../../api/bmc.ts";
import { HISTORY } from "../../api/history.ts";
import { HOSTS } from "../../api/host.ts";
import { HOST_MACHINES, type MachineKind } from "../../api/machine-kind.ts";
import { CONTROLLER_NAME, GROUP, hostRoleName, POLICIES } from "../../api/names.ts";
import { LEASES, ROLE_BINDINGS, ROLES } from "../../api/resources.ts";
import { RETIREMENTS } from "../../api/retirement.ts";
import { ADMISSION_POLICIES, readRevocations } from "../../api/revocation.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { titleOf } from "../../install/manifests/manifest.ts";
import { poolOf } from "../../install/plan/install-plan.ts";
import { earlierChoices } from "../../install/plan/upgrade.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Kube } from "../../kube/client.ts";
import { inParallel } from "../../runtime/parallel.ts";
import { counted, underHeading } from "../../text/lists.ts";
import { confirm, type ConfirmOptions } from "../ui/confirm.ts";
import { print } from "../ui/terminal.ts";
import { mergeDisruptionPolicy, rolloutPlan } from "./agent-rollout.ts";
import { deleteManifest, installedObjects } from "./installed.ts";
import { poolRemovalPlan, releaseMembers } from "./uninstall-pools.ts";

/** What was retired must stay retired if Rollcall is installed again, and an auditor may yet ask what was done. */
const KEPT_CRDS = [RETIREMENTS, HISTORY].map(({ plural }) => `${plural}.${GROUP}`);

export async function uninstall(kube: Kube, options: ConfirmOptions): Promise<void> {
  const found = await installedObjects(kube);
  const installed = found.filter(
    ({ kind, metadata }) => kind !== "CustomResourceDefinition" || !KEPT_CRDS.includes(metadata.name),
  );
  if (installed.length === 0) return print("Rollcall is not installed in this cluster.");
  const hosts = (await kube.withCachedLists().list(HOSTS).catch(ignoring(404))) ?? [];
  const machines = await machineKindOf(kube);
  const pools = installed.filter(({ kind }) => kind === "MachineConfig").map(poolOf);
  const policy = await kube.get(ADMISSION_POLICIES, { name: POLICIES.revoked });
  const { revoked, certificates } = readRevocations(policy);
  const plan = [
    ...installed.map((object) => `delete ${titleOf(object)}`),
    `This also deletes ${counted(hosts.length, "Host")} and the RollcallConfig. To save them first, run "rollcall inventory export".`,
    ...(machines === HOST_MACHINES ? ["The HostMachines go too, with the copies of the pins that they hold."] : []),
    `Every Secret in ${BMC_NAMESPACE}, where the BMCs' passwords are kept, is deleted.`,
    "Every Node and Machine stays. Nothing will approve kubelet's certificates but the stock approver.",
    ...(found.length > installed.length
      ? [`The Retirement records and the history stay, with their CRDs: ${KEPT_CRDS.join(", ")}.`]
      : []),
    ...underHeading(
      "These nodes are cut off, and their old kubelets can write to the cluster again. Power them off or wipe them first:",
      [...revoked, ...Object.keys(certificates).map((name) => `the former ${name}`)],
    ),
    ...poolRemovalPlan(installed),
    ...(await rolloutPlan(kube, pools)),
  ];
  if (!(await confirm(plan, options))) return;

  if (pools.length > 0) await mergeDisruptionPolicy(kube);
  // The hosts' rights go once the controller cannot give them again, and before the policies that bound them.
  const firstLate = installed.findIndex(({ kind }) => /^(ValidatingAdmission|CustomResource|Namespace)/.test(kind));
  const early = firstLate === -1 ? installed : installed.slice(0, firstLate);
  for (const object of early) await deleteManifest(kube, object);
  await deleteHostRights(kube, machines);
  await releaseMembers(kube, installed);
  const { namespace } = earlierChoices(installed);
  if (namespace !== undefined) await kube.delete(LEASES, { namespace, name: CONTROLLER_NAME });
  for (const object of installed.slice(early.length)) await deleteManifest(kube, object);

  print("Uninstalled.");
  if (pools.length > 0)
    print(
      "Keep Rollcall's entries in the NodeDisruptionPolicy until the MachineConfigPools have updated, or nodes may reboot.",
    );
}

async function deleteHostRights(kube: Kube, { namespace }: MachineKind): Promise<void> {
  for (const resource of [ROLE_BINDINGS, ROLES]) {
    const all = await kube.list<{ metadata: { name: string } }>(resource, { namespace });
    const ours = all.filter(({ metadata }) => metadata.name.startsWith(hostRoleName("")));
    await inParallel(ours, ({ metadata }) => kube.delete(resource, metadata));
  }
}
