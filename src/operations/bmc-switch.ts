/** One command's dealings with BMCs: what it must know before it plans, and the switching that it then does. */
import { isDeepStrictEqual } from "node:util";
import type { Bmc } from "../api/bmc.ts";
import { type Host, HOSTS } from "../api/host.ts";
import { recordHistory } from "../history/record.ts";
import type { Target } from "../host/state.ts";
import type { PowerAction, PowerWrite } from "../host/transitions/transition.ts";
import type { Kube } from "../kube/client.ts";
import { retryOnConflict } from "../kube/retry.ts";
import { asResult, BmcError } from "../redfish/bmc-error.ts";
import type { RedfishClient } from "../redfish/client.ts";
import { type Credentials, readCredentials } from "../redfish/credentials.ts";
import { addressOf, secretOf, withRemedy } from "../redfish/host-bmc.ts";
import { checkIdentity } from "../redfish/identity.ts";
import { routeVia } from "../redfish/jump.ts";
import { type Access, Logins } from "../redfish/logins.ts";
import { presentedFingerprint } from "../redfish/pinned-tls.ts";
import { type ResetType, SWITCH_TIMEOUT_MS, switchPower } from "../redfish/power.ts";
import { inParallel } from "../runtime/parallel.ts";

export interface SwitchSettings {
  /** A jump host, as `[USER@]HOST[:PORT]`. */
  readonly jump?: string | undefined;
  /** The certificate to trust, in place of the pinned one. */
  readonly fingerprint?: string | undefined;
  /** For each change of state. */
  readonly timeoutMs?: number | undefined;
}

export class BmcSwitch {
  readonly #settings: SwitchSettings;
  readonly #logins: Logins;
  /** By Host name, with the `spec.bmc` from which each was made. */
  readonly #prepared = new Map<string, { bmc: Bmc | undefined; access: Access | BmcError }>();
  readonly #seen = new Map<string, string[]>();

  constructor(settings: SwitchSettings) {
    this.#settings = settings;
    this.#logins = new Logins(routeVia(settings.jump));
  }

  get width(): number {
    return this.#logins.width;
  }

  /** Reads the Secrets, and shakes hands with each BMC that has no pin. It sends no password. */
  async gather(kube: Kube, targets: readonly Target[]): Promise<void> {
    const { route } = this.#logins;
    const secrets = new Map<string, Promise<Credentials>>();
    const accessTo = async (bmc: Bmc | undefined): Promise<Access> => {
      const [address, secret] = [addressOf(bmc), secretOf(bmc)];
      const reading = secrets.get(secret) ?? readCredentials(kube, secret);
      secrets.set(secret, reading);
      const credentials = await reading;
      const known = this.#settings.fingerprint ?? bmc?.certificateFingerprint;
      return { address, credentials, pin: known ?? (await presentedFingerprint(address, route)) };
    };
    const prepareOne = async ({ name, host }: Target) => {
      const bmc = host?.spec?.bmc;
      this.#prepared.set(name, { bmc, access: await accessTo(bmc).catch(asResult) });
    };
    await inParallel(targets, prepareOne, route.width);
  }

  /** The Host's `spec.bmc` with the certificate to trust, or why its BMC cannot be used. */
  trusted(name: string, host: Host | undefined): PowerWrite["bmc"] | Error {
    const { bmc, access } = this.#prepared.get(name) ?? {};
    if (access instanceof BmcError) return forOperator(access, name, bmc);
    if (bmc === undefined || access === undefined || !isDeepStrictEqual(bmc, host?.spec?.bmc)) {
      return new Error("its spec.bmc has changed");
    }
    return { ...bmc, certificateFingerprint: access.pin };
  }

  /** Sentences that say what the host's BMC reported. */
  seen(name: string): string[] {
    return this.#seen.get(name) ?? [];
  }

  async carryOut(kube: Kube, write: PowerWrite): Promise<void> {
    const { name } = write.host.metadata;
    // The writes after this one may have met a conflict, and be tried again.
    if (this.#seen.has(name)) return;
    const access = this.#prepared.get(name)?.access;
    if (access === undefined || access instanceof BmcError) throw new Error(`the BMC of ${name} was not prepared`);
    const lines: string[] = [];
    try {
      await this.#logins.use(access, async (client) => {
        if (write.action === "status" || write.isNewPin) lines.push(...(await lookAndPin(kube, client, write)));
        for (const type of resetsOf(write)) lines.push(await this.#reset(kube, client, write, type));
      });
    } catch (error) {
      // A cycle that fails halfway has left its host off, and must say so.
      const { reason, message } = forOperator(asResult(error), name, write.bmc);
      throw new BmcError(reason, lines.length > 0 ? `${lines.join(" ")} Then: ${message}` : message);
    }
    this.#seen.set(name, lines);
  }

  async #reset(kube: Kube, client: RedfishClient, write: PowerWrite, type: ResetType): Promise<string> {
    const { host, hardware: expected, mustConfirm: confirm } = write;
    const { timeoutMs = SWITCH_TIMEOUT_MS } = this.#settings;
    let recording: Promise<void> | undefined;
    const beforeReset = () => (recording ??= recordSwitch(kube, host.metadata.name, type));
    const wasSent = await switchPower(client, { type, expected, timeoutMs, confirm, beforeReset });
    return `${host.metadata.name} ${wasSent ? "is" : "was already"} ${type === "On" ? "On" : "Off"}.`;
  }
}

function resetsOf({ action, force }: PowerWrite): ResetType[] {
  const off = force ? "ForceOff" : "GracefulShutdown";
  const resets: Record<PowerAction, ResetType[]> = { status: [], on: ["On"], off: [off], cycle: [off, "On"] };
  return resets[action];
}

async function lookAndPin(kube: Kube, client: RedfishClient, write: PowerWrite): Promise<string[]> {
  const { action, host, bmc, hardware, isNewPin } = write;
  const { name } = host.metadata;
  const system = await client.system(await client.onlySystemPath());
  const stranger = checkIdentity(hardware, system);
  // The certificate of another host's BMC must not become this one's pin.
  if (stranger?.reason === "WrongHardware") throw stranger;
  if (isNewPin) await recordPin(kube, write);
  const doubts = stranger ? [`It cannot be switched on or off: ${withRemedy(stranger, name, bmc)}`] : [];
  return [
    ...(action === "status" ? [`${name} is ${system.power}.`, ...doubts] : []),
    ...(isNewPin ? [`Pinned the certificate of ${name}'s BMC.`] : []),
  ];
}

function forOperator(error: BmcError, name: string, bmc: Bmc | undefined): BmcError {
  return new BmcError(error.reason, withRemedy(error, name, bmc));
}

function recordPin(kube: Kube, { host, bmc }: PowerWrite): Promise<void> {
  const { name, uid } = host.metadata;
  return retryOnConflict(async () => {
    const live = await kube.get(HOSTS, { name });
    if (live === undefined || live.metadata.uid !== uid || !isDeepStrictEqual(live.spec?.bmc, host.spec?.bmc)) {
      throw new Error(`${name} changed meanwhile, so nothing was done: run the command again`);
    }
    await kube.patch(HOSTS, live.metadata, { spec: { bmc: { certificateFingerprint: bmc.certificateFingerprint } } });
  });
}

/** The history entry is written first, so that no reset goes unrecorded. It can therefore say only what was asked. */
function recordSwitch(kube: Kube, host: string, type: ResetType): Promise<void> {
  return recordHistory(kube, {
    host,
    action: type === "On" ? "PowerOn" : "PowerOff",
    detail: `asked its BMC for ${type}`,
  });
}
