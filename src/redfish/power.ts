/** Switching a system's power. Only a state that was read counts: a BMC may answer 204 and do nothing. */
import { setTimeout as sleep } from "node:timers/promises";
import { asResult, BmcError } from "./bmc-error.ts";
import { describeReply, type RedfishClient } from "./client.ts";
import type { Reply } from "./connection.ts";
import { parseAllowedResets, parseMessageId, type PowerState, type ResetAction, type System } from "./documents.ts";
import { checkIdentity, type Identity } from "./identity.ts";

/** Never `PushPowerButton`, which toggles, or a restart, which may never show Off. */
export type ResetType = "On" | "GracefulShutdown" | "ForceOff";

export interface Pace {
  readonly pollMs: number;
  /** How long a busy BMC is left before it is asked again. */
  readonly resendMs: number;
  /** The time between the two readings of a confirmed state. */
  readonly confirmMs: number;
}

export interface Switch {
  readonly type: ResetType;
  /** The hardware that the BMC must be seen to belong to. */
  readonly expected: Identity;
  readonly timeoutMs: number;
  /** Whether the state must be read twice, for callers that go on to rely on it. */
  readonly confirm?: boolean;
  /** Called after the checks and just before each reset is sent. If it throws, nothing more is sent. */
  readonly beforeReset?: () => void | Promise<void>;
  readonly signal?: AbortSignal;
  readonly pace?: Pace;
}

/** Some BMCs report a new state more than a minute late. */
export const SWITCH_TIMEOUT_MS = 180_000;
const PACE: Pace = { pollMs: 2000, resendMs: 10_000, confirmMs: 5000 };

/** What the answer to a reset means if the state then is not the wanted one. */
type Answer = { readonly next: "wait" } | Rejection;

interface Rejection {
  readonly next: "resend" | "give up";
  readonly reply: Reply;
  readonly action: ResetAction;
}

/** The power state of a system that is seen to be this hardware. */
export async function powerOf(client: RedfishClient, expected: Identity): Promise<PowerState> {
  return (await ownSystem(client, await client.onlySystemPath(), expected)).power;
}

async function ownSystem(client: RedfishClient, path: string, expected: Identity): Promise<System> {
  const system = await client.system(path);
  const stranger = checkIdentity(expected, system);
  if (stranger !== undefined) throw stranger;
  return system;
}

/** Resolves once the system is in the wanted state, with whether a reset was sent. */
export async function switchPower(client: RedfishClient, order: Switch): Promise<boolean> {
  const { type, timeoutMs, confirm, signal, pace = PACE } = order;
  const wanted = type === "On" ? "On" : "Off";
  const deadline = performance.now() + timeoutMs;
  const path = await client.onlySystemPath();
  let answer = await sendReset(client, path, order);
  if (answer === undefined) return false;

  let sentAt = performance.now();
  /** How often in a row the wanted state has been read. */
  let readings = 0;
  for (;;) {
    const state = await readState(client, path);
    readings = state === wanted ? readings + 1 : 0;
    if (readings === (confirm ? 2 : 1)) return true;
    if (readings === 0) {
      if (answer.next === "give up" && state !== undefined) throw await refusal(client, type, answer);
      if (performance.now() >= deadline) throw notReached(wanted, state, answer, timeoutMs);
      if (answer.next === "resend" && state !== undefined && performance.now() - sentAt >= pace.resendMs) {
        answer = (await sendReset(client, path, order).catch(unlessPassing)) ?? answer;
        sentAt = performance.now();
        continue;
      }
    }
    const pollMs = Math.min(pace.pollMs, Math.max(0, deadline - performance.now()));
    await sleep(readings > 0 ? pace.confirmMs : pollMs, undefined, { signal });
  }
}

/** The only place that sends a reset, and it checks the identity each time. Gives nothing if none is needed. */
async function sendReset(client: RedfishClient, path: string, order: Switch): Promise<Answer | undefined> {
  const { type, expected, beforeReset } = order;
  const system = await ownSystem(client, path, expected);
  // ForceOff is sent even to a system that reads Off, since OpenBMC reports a state that it does not know as Off.
  if (type !== "ForceOff" && system.power === (type === "On" ? "On" : "Off")) return undefined;
  const action = system.reset;
  if (action === undefined) throw new BmcError("ResetRefused", "the BMC offers no reset for this system");
  await beforeReset?.();
  const reply = await client.post(action.target, { ResetType: type }).catch(unlessLost);
  if (reply === undefined || (reply.status >= 200 && reply.status < 300)) return { next: "wait" };
  // iLO gives this both for "already so" and for "busy".
  const isBusy = [409, 503].includes(reply.status) || parseMessageId(reply.body) === "InvalidOperationForSystemState";
  return { next: isBusy ? "resend" : "give up", reply, action };
}

/** A BMC may be silent or busy while its host changes state. */
async function readState(client: RedfishClient, path: string): Promise<PowerState | undefined> {
  return (await client.system(path).catch(unlessPassing))?.power;
}

function unlessLost(error: unknown): undefined {
  if (!["BmcUnreachable", "JumpFailed"].includes(asResult(error).reason)) throw error;
}

function unlessPassing(error: unknown): undefined {
  if (asResult(error).reason !== "BadReply") unlessLost(error);
}

async function refusal(client: RedfishClient, type: ResetType, answer: Rejection): Promise<BmcError> {
  const { allowed: listed, infoLink } = answer.action;
  const allowed = listed ?? (infoLink && (await client.get(infoLink, parseAllowedResets).catch(unlessPassing)));
  const offer = allowed && !allowed.includes(type) ? `, and offers only ${allowed.join(", ")}` : "";
  return new BmcError("ResetRefused", `the BMC refuses ${type} with ${describeReply(answer.reply)}${offer}`);
}

function notReached(wanted: PowerState, state: PowerState | undefined, answer: Answer, timeoutMs: number): BmcError {
  const seen = state === undefined ? "the BMC does not answer" : `the BMC reports ${state}`;
  const cause = answer.next === "wait" ? "" : `, and answered the reset with ${describeReply(answer.reply)}`;
  return new BmcError("PowerNotReached", `not ${wanted} after ${timeoutMs / 1000} s: ${seen}${cause}`);
}
