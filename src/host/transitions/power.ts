import type { Bmc } from "../../api/bmc.ts";
import { isReady } from "../../api/objects.ts";
import { hardwareOf } from "../proofs.ts";
import { mayBeMaster } from "../role.ts";
import { openReplacement, stateOf, type Target } from "../state.ts";
import { type Plan, type PowerAction, type PowerWrite, refused, type Transition } from "./transition.ts";

export interface PowerRequest {
  readonly action: PowerAction;
  /** Whether to cut the power, in place of asking the operating system to shut down. */
  readonly force: boolean;
  /** The Host's, with the certificate that is to be trusted. */
  readonly bmc: PowerWrite["bmc"];
}

export function planPower(target: Target, { action, force, bmc }: PowerRequest): Transition {
  const { name, host, node } = target;
  if (host === undefined) return refused(`${name} has no Host, and so no BMC`);
  const isNewPin = host.spec?.bmc?.certificateFingerprint?.toUpperCase() !== bmc.certificateFingerprint.toUpperCase();
  const risks = [isReady(node) && "its Node is Ready", mayBeMaster(host, node) && "it is in the control plane"];
  const despite = risks.some(Boolean) ? `, although ${risks.filter(Boolean).join(" and ")}` : "";
  const off = `${force ? `cut the power of ${name}` : `shut ${name} down`}${despite}`;
  const on = `switch ${name} on`;
  const steps = [
    ...(isNewPin ? [trustStep(bmc)] : []),
    `check that the BMC at ${bmc.address} is ${name}'s`,
    ...{ status: ["read its power state"], on: [on], off: [off], cycle: [off, `once it is Off, ${on}`] }[action],
  ];
  const write: PowerWrite = { do: "power", action, force, host, bmc, isNewPin, hardware: hardwareOf(target) };
  const disturbs = isReady(node) && (action === "off" || action === "cycle");
  return { ok: true, writes: [write], steps, notes: disturbs ? ["No Node is drained first."] : [], disturbs };
}

function trustStep({ address, certificateFingerprint }: Bmc): string {
  return `trust the certificate ${certificateFingerprint} of ${address}, and send it the password`;
}

/** A replacement's plan, with the old hardware forced off before anything is recorded. */
export function withPowerOff(target: Target, replacing: Plan, bmc: PowerRequest["bmc"]): Transition {
  const { name, node } = target;
  if (openReplacement(stateOf(target)) !== undefined) {
    return refused(`${name} is already being replaced, so its BMC may be the new hardware's: leave out --power-off`);
  }
  // Without the Node, the steps read the same once it has gone NotReady, so a retried write finds the plan unchanged.
  const off = planPower({ ...target, node: undefined }, { action: "off", force: true, bmc });
  if (!off.ok) return off;
  // The pin goes into the replacement's own write, which an earlier write of the Host would make fail.
  const writes = [...off.writes, ...replacing.writes].map((write) => {
    if (write.do === "power") return { ...write, isNewPin: false, mustConfirm: true };
    return write.do === "decide" ? { ...write, spec: { ...write.spec, bmc } } : write;
  });
  const notes = [
    ...(isReady(node) ? [`Node ${node?.metadata.name} is Ready, and will lose its power.`] : []),
    ...replacing.notes,
  ];
  return { ...replacing, writes, steps: [...off.steps, ...replacing.steps], notes };
}
