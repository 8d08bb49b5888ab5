/** The plans that are on screen. The browser only ever names one, so what is carried out is what was shown. */
import { randomUUID } from "node:crypto";
import { InputError } from "../../api/input-error.ts";
import type { PlanView, Report } from "../view/model.ts";

export interface Offer extends Omit<PlanView, "id"> {
  /** Unset if there is nothing to carry out. */
  readonly carryOut: (() => Promise<Report>) | undefined;
}

const KEPT_FOR_MS = 15 * 60_000;
/** A plan for thousands of hosts holds all their objects. */
const MAX_KEPT = 16;

export class Plans {
  readonly #open = new Map<string, { readonly carryOut: () => Promise<Report>; readonly until: number }>();

  show({ carryOut, ...view }: Offer): PlanView {
    if (carryOut === undefined) return { id: undefined, ...view };
    const id = randomUUID();
    this.#open.set(id, { carryOut, until: Date.now() + KEPT_FOR_MS });
    for (const old of [...this.#open.keys()].slice(0, -MAX_KEPT)) this.#open.delete(old);
    return { id, ...view };
  }

  /** Each plan is carried out at most once. */
  async carryOut(id: string): Promise<Report> {
    const plan = this.#open.get(id);
    this.#open.delete(id);
    if (plan === undefined || plan.until < Date.now()) {
      throw new InputError("this plan is used or too old, so nothing was done: start the action again");
    }
    return plan.carryOut();
  }
}
