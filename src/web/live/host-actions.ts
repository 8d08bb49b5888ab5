/** An action on some hosts: the command's own operation, with its plan shown first and always agreed to. */
import * as v from "valibot";
import { Fingerprint } from "../../api/fields.ts";
import { parseSerial } from "../../api/hardware.ts";
import { InputError } from "../../api/input-error.ts";
import type { Kube } from "../../kube/client.ts";
import { approval } from "../../operations/approve.ts";
import { block, unblock } from "../../operations/block.ts";
import { carryOut } from "../../operations/carry-out.ts";
import { DRAIN_TIMEOUT, REPLACEMENT_WINDOW } from "../../operations/defaults.ts";
import { drain } from "../../operations/drain.ts";
import { describeProposal, hasWrites, type Operation, propose } from "../../operations/operation.ts";
import { power, poweringOffFirst } from "../../operations/power.ts";
import { removal } from "../../operations/remove.ts";
import { replacement } from "../../operations/replace.ts";
import { describeError } from "../../runtime/text.ts";
import { HOST_ACTIONS, type HostAction, type Wishes } from "../view/model.ts";
import type { Offer } from "./plans.ts";

export const ActionRequest = v.strictObject({
  action: v.picklist(HOST_ACTIONS),
  names: v.pipe(v.array(v.string()), v.minLength(1)),
  wishes: v.partial(
    v.strictObject({
      fingerprint: Fingerprint,
      keepNode: v.boolean(),
      serial: v.string(),
      force: v.boolean(),
      keepRunning: v.boolean(),
      drain: v.boolean(),
      powerOff: v.boolean(),
    }),
  ),
});
type ActionRequest = v.InferOutput<typeof ActionRequest>;

const draining = (wishes: Wishes) => (wishes.drain ? [drain(DRAIN_TIMEOUT.ms)] : []);
/** The Node is Ready until it has been drained, so a drain goes ahead as it does on the command line. */
const takingOut = (wishes: Wishes) => ({ force: wishes.force || wishes.drain, preparations: draining(wishes) });

const OPERATIONS: Readonly<Record<HostAction, (wishes: Wishes & { readonly jump?: string }) => Operation>> = {
  approve: approval,
  replace(wishes) {
    const replacing = replacement({ ...takingOut(wishes), serial: wishes.serial, expiresMs: REPLACEMENT_WINDOW.ms });
    return wishes.powerOff ? poweringOffFirst(replacing, { jump: wishes.jump }) : replacing;
  },
  block: (wishes) => block({ keepRunning: wishes.keepRunning, force: wishes.force, preparations: draining(wishes) }),
  unblock,
  remove: (wishes) => removal(takingOut(wishes)),
  powerStatus: ({ jump }) => power({ action: "status", jump }),
  powerOn: ({ jump }) => power({ action: "on", jump }),
  powerOff: ({ jump, force }) => power({ action: "off", jump, force }),
  powerCycle: ({ jump, force }) => power({ action: "cycle", jump, force }),
};

export async function offerAction(
  kube: Kube,
  { action, names, wishes }: ActionRequest,
  jump: string | undefined,
): Promise<Offer> {
  if (names.length > 1 && (wishes.fingerprint ?? wishes.serial) !== undefined) {
    throw new InputError("a fingerprint or a serial applies to a single host: select one host");
  }
  const serial = wishes.serial === undefined ? undefined : parseSerial(wishes.serial);
  if (serial === undefined && wishes.serial !== undefined) {
    throw new InputError("the new serial is a placeholder, or no serial at all");
  }
  const proposal = await propose(kube, OPERATIONS[action]({ ...wishes, serial, jump }), names);
  const [only, ...others] = proposal.items;
  if (others.length === 0 && only?.plan instanceof Error) throw only.plan;

  const plans = proposal.items.flatMap(({ plan }) => (hasWrites(plan) ? plan : []));
  const isRoutine = plans.every((plan) => proposal.operation.isRoutine?.(plan));
  const act = async () => {
    const results = await carryOut(kube, proposal);
    return {
      lines: results.flatMap((result) => ("lines" in result ? result.lines : [])),
      failures: results.flatMap((result) =>
        "error" in result ? `${result.name}: ${describeError(result.error)}` : [],
      ),
    };
  };
  return { lines: describeProposal(proposal), warnings: [], isRoutine, carryOut: plans.length > 0 ? act : undefined };
}
