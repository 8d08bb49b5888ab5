import { CONDITIONS, findCondition } from "../../api/conditions.ts";
import { type Holdings, otherDomain } from "../claims.ts";
import { activePin, stateOf, type Target } from "../state.ts";
import { type Author, decide, type Plan, record } from "./transition.ts";

/** Lets through a claim that only waits for an operator. Gives nothing if the host has no such claim. */
export function planClaimApproval(target: Target, claimed: Holdings, { by, now }: Author): Plan | undefined {
  const { name, host, machine } = target;
  const pin = activePin(stateOf(target));
  if (host === undefined || machine === undefined || pin === undefined) return undefined;
  const reason = findCondition(machine, CONDITIONS.addressesValid)?.reason;
  const domain = reason === "DomainChanged" ? otherDomain(claimed, { host, pin, machine }) : undefined;
  if (domain === undefined && reason !== "TooManyAddresses") return undefined;

  const what = domain === undefined ? `the move to ${claimed.internalIPs.join(" and ")}` : `the domain ${domain}`;
  return {
    ok: true,
    writes: [
      decide(target, { claimApproval: { domain, at: now.toISOString(), by } }),
      record(target, "ClaimApproved", `approved ${what}`),
    ],
    steps: [`accept ${what}`],
    notes: [`This accepts ${what} for ${name}, and lets no new key in.`],
  };
}
