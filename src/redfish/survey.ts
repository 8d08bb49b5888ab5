/** Reads the systems of many BMCs. One that is dead or slow holds up no other. */
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import type { BmcAddress } from "../net/bmc-address.ts";
import { asResult, BmcError } from "./bmc-error.ts";
import type { RedfishClient } from "./client.ts";
import type { Credentials } from "./credentials.ts";
import type { System } from "./documents.ts";
import { checkIdentity, type Identity } from "./identity.ts";
import { Logins } from "./logins.ts";
import { presentedFingerprint } from "./pinned-tls.ts";
import type { Route } from "./route.ts";

export interface Wanted {
  readonly address: BmcAddress;
  readonly pin: string | undefined;
  /** What the list already says of the hardware, if anything. */
  readonly expected: Identity;
}

export interface Found {
  readonly pin: string;
  /** Those that have a serial or a UUID. There is at least one. */
  readonly systems: readonly (System & { readonly path: string })[];
}

export interface Sighting<W> {
  readonly bmc: W;
  readonly pin: string;
}

export interface SurveyOptions<W> {
  readonly route: Route;
  readonly credentials: Credentials;
  /** Is shown certificates that are not pinned yet, before any login. It throws to end the survey. */
  readonly trust: (sightings: readonly Sighting<W>[]) => Promise<void>;
  /** `trust` is called once no further BMC has answered for this long, and again for those that answer later. */
  readonly quietMs: number;
  readonly onResult: (bmc: W, result: Found | BmcError) => void;
}

export async function survey<W extends Wanted>(bmcs: readonly W[], options: SurveyOptions<W>): Promise<void> {
  const { route, credentials, onResult } = options;
  const logins = new Logins(route);
  async function read({ bmc, pin }: Sighting<W>): Promise<void> {
    const work = async (client: RedfishClient) => ({ pin, systems: await systemsOf(client, bmc.expected) });
    onResult(bmc, await logins.use({ address: bmc.address, pin, credentials }, work).catch(asResult));
  }
  await pMap(trusted(bmcs, options), read, { concurrency: logins.width });
}

const LOOK_EVERY_MS = 50;

async function* trusted<W extends Wanted>(bmcs: readonly W[], options: SurveyOptions<W>): AsyncGenerator<Sighting<W>> {
  const { route, trust, quietMs, onResult } = options;
  yield* bmcs.flatMap((bmc) => (bmc.pin === undefined ? [] : { bmc, pin: bmc.pin }));

  const sightings: Sighting<W>[] = [];
  const progress = { isOver: false, lastSeenAt: 0 };
  async function greet(bmc: W): Promise<void> {
    if (progress.isOver) return;
    const pin = await presentedFingerprint(bmc.address, route).catch(asResult);
    if (pin instanceof BmcError) return onResult(bmc, pin);
    sightings.push({ bmc, pin });
    progress.lastSeenAt = performance.now();
  }
  const unpinned = bmcs.filter(({ pin }) => pin === undefined);
  const greeted = pMap(unpinned, greet, { concurrency: route.width }).finally(() => (progress.isOver = true));
  try {
    do {
      await Promise.race([greeted, sleep(LOOK_EVERY_MS)]);
      const isQuiet = progress.isOver || performance.now() - progress.lastSeenAt >= quietMs;
      const batch = isQuiet ? sightings.splice(0) : [];
      if (batch.length > 0) await trust(batch);
      yield* batch;
    } while (!progress.isOver || sightings.length > 0);
  } finally {
    progress.isOver = true;
  }
}

async function systemsOf(client: RedfishClient, expected: Identity): Promise<Found["systems"]> {
  const systems = [];
  for (const path of await client.systemPaths()) systems.push({ ...(await client.system(path)), path });
  const usable = systems.filter(({ serial, uuid }) => (serial ?? uuid) !== undefined);
  const mismatches = usable.map((system) => checkIdentity(expected, system));
  const fitting = usable.filter((_, index) => mismatches[index]?.reason !== "WrongHardware");
  if (fitting.length > 0) return fitting;
  throw mismatches[0] ?? new BmcError("HardwareUnknown", "the BMC knows neither a serial nor a UUID");
}
