/** Those who want one name, side by side: first what the cluster holds or expects, then each host that asks. */
import type { Match } from "../../api/host.ts";
import { contestedBy } from "../../host/contest.ts";
import { expectedMatch, identityOf } from "../../host/proofs.ts";
import { pinOf, stateOf, type Target } from "../../host/state.ts";
import type { Asking } from "../../registration/admission/asking.ts";
import { macsOf } from "./host-facts.ts";
import type { Claim, Claimant } from "./model.ts";
import { proofsOfHardware, proofsOfHost, withholding } from "./withhold.ts";

/** Anybody on the machine network can ask for a name, any number of times. */
const MAX_CLAIMANTS = 8;

export function claimView(target: Target & { readonly asking: readonly Asking[] }, seesProofs: boolean): Claim {
  const { name, host, asking } = target;
  const claimants = [...recorded(target), ...silentRival(target), ...asking.slice(0, MAX_CLAIMANTS).map(applicant)];
  const hide = withholding([...proofsOfHost(host), ...asking.flatMap(({ hardware }) => proofsOfHardware(hardware))]);
  const bare = (one: Claimant) => ({
    ...one,
    serial: undefined,
    uuid: undefined,
    macs: [],
    message: one.message && hide(one.message),
  });
  return {
    name,
    claimants: seesProofs ? claimants : claimants.map(bare),
    leftOut: Math.max(0, asking.length - MAX_CLAIMANTS),
  };
}

function recorded(target: Target): Claimant[] {
  const { host } = target;
  if (host === undefined) return [];
  const hardware = ({ serial, uuid, mac }: Match) => ({ serial, uuid, macs: mac === undefined ? [] : [mac] });
  const pin = pinOf(stateOf(target));
  if (pin === undefined) {
    const match = expectedMatch(target);
    const since = host.metadata.creationTimestamp;
    return [{ standing: "listed", keyFingerprint: match.keyFingerprint, tpm: match.tpm, ...hardware(match), since }];
  }
  const { keyFingerprint, nodeName, tpm, admittedAt: since } = pin;
  const address = host.status?.addresses?.[0];
  return [
    {
      standing: "pinned",
      keyFingerprint,
      nodeName,
      address,
      ...hardware(identityOf(target)),
      macs: macsOf(target),
      tpm,
      since,
    },
  ];
}

/** A contest outlasts the rival's request, and then only its key is known. */
function silentRival(target: Target & { readonly asking: readonly Asking[] }): Claimant[] {
  const keyFingerprint = contestedBy(stateOf(target));
  const isAsking = target.asking.some((one) => one.keyFingerprint === keyFingerprint);
  return keyFingerprint === undefined || isAsking ? [] : [{ standing: "silent", keyFingerprint, macs: [] }];
}

function applicant({
  keyFingerprint,
  nodeName,
  address,
  hardware,
  tpm,
  isUnopened,
  filedAt,
  refusal,
}: Asking): Claimant {
  const { serial, uuid, macs } = hardware;
  const answer = { reason: refusal?.reason, message: refusal?.message };
  return {
    standing: "asking",
    keyFingerprint,
    nodeName,
    address,
    serial,
    uuid,
    macs,
    tpm,
    isUnopened,
    since: filedAt,
    ...answer,
  };
}
