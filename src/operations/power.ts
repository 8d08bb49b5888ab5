/** The operations that go through a host's BMC. */
import type { Host } from "../api/host.ts";
import { planPower, withPowerOff } from "../host/transitions/power.ts";
import {
  type Plan,
  type PowerAction,
  type PowerWrite,
  refused,
  type Transition,
} from "../host/transitions/transition.ts";
import { BmcSwitch, type SwitchSettings } from "./bmc-switch.ts";
import type { Operation } from "./operation.ts";

export interface PowerWishes extends SwitchSettings {
  readonly action: PowerAction;
  readonly force?: boolean | undefined;
}

export function power({ action, force = false, ...settings }: PowerWishes): Operation {
  const bmcs = new BmcSwitch(settings);
  return {
    ...hooksOf(bmcs),
    verb: action === "status" ? "read the power of" : `power ${action}`,
    plan: (found) => withBmc(bmcs, found, (bmc) => planPower(found, { action, force, bmc })),
    isRoutine: (plan) => (action === "status" || action === "on") && (!!settings.fingerprint || !pinsAnew(plan)),
    report: (_, { name }) => bmcs.seen(name),
  };
}

/** `replacing` is the operation of `replace`. */
export function poweringOffFirst(replacing: Operation, settings: SwitchSettings): Operation {
  const bmcs = new BmcSwitch(settings);
  return {
    ...replacing,
    ...hooksOf(bmcs),
    plan(found, author) {
      const plan = replacing.plan(found, author);
      return plan.ok ? withBmc(bmcs, found, (bmc) => withPowerOff(found, plan, bmc)) : plan;
    },
    report: async (kube, found, plan, author) => [
      ...bmcs.seen(found.name),
      ...(await replacing.report(kube, found, plan, author)),
      `If the hardware changes, pin its new certificate: rollcall power ${found.name} status --fingerprint FINGERPRINT`,
    ],
  };
}

function pinsAnew({ writes }: Plan): boolean {
  return writes.some((write) => write.do === "power" && write.isNewPin);
}

function hooksOf(bmcs: BmcSwitch): Pick<Operation, "concurrency" | "gather" | "switchPower"> {
  return {
    concurrency: bmcs.width,
    gather: (kube, found) => bmcs.gather(kube, found),
    switchPower: (kube, write) => bmcs.carryOut(kube, write),
  };
}

function withBmc(
  bmcs: BmcSwitch,
  found: { name: string; host: Host | undefined },
  plan: (bmc: PowerWrite["bmc"]) => Transition,
): Transition {
  const bmc = bmcs.trusted(found.name, found.host);
  return bmc instanceof Error ? refused(bmc.message) : plan(bmc);
}
