/** Finding what belongs to the names that an operator typed. For a few names it does not read the whole fleet. */
import pMap from "p-map";
import { HOSTS } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import { JOIN_REQUESTS, type JoinRequest } from "../../api/join-request.ts";
import { OPENSHIFT_MACHINES } from "../../api/machine-kind.ts";
import { LABELS, NAMESPACE } from "../../api/names.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { CachedFleet } from "../../fleet/live/cached-fleet.ts";
import { Caches } from "../../fleet/live/caches.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { acceptsName, hostNameForTyped, mayHaveName, nodeNamesOf, ownNode } from "../../host/names.ts";
import { recordedPin } from "../../host/pin.ts";
import { departureOf } from "../../host/retirement.ts";
import type { Target } from "../../host/state.ts";
import { ignoring } from "../../kube/api-error.ts";
import type { Cache } from "../../kube/cache.ts";
import type { Kube, Selection } from "../../kube/client.ts";
import { keyOf } from "../../kube/store.ts";
import { firstLabel, parseDnsName } from "../../net/dns-name.ts";
import type { Asking } from "../../registration/admission/asking.ts";
import { RequestReader } from "./requests.ts";
import { tableOf } from "./table.ts";

export interface Found extends Target {
  /** The requests for this name, or with its key, that are not admitted. Newest first. */
  readonly asking: readonly Asking[];
  readonly requests: readonly JoinRequest[];
  /** Holds the policy, this host's objects, and perhaps others'. */
  readonly caches: Caches;
  readonly fleet: Fleet;
}

/** Past this, listing each kind is quicker than getting each name's objects. */
const MAX_NAMES_TO_GET = 100;

export interface LookUpOptions {
  /** The names were read from the cluster, so one whose Host is gone must not be taken for another Host's node. */
  readonly isExact?: boolean | undefined;
  /** Gives every Host's name, for a caller that reads them all anyway. */
  readonly allNames?: (() => Promise<string[]>) | undefined;
}

export async function lookUp(kube: Kube, typed: readonly string[], options: LookUpOptions = {}): Promise<Found[]> {
  const { isExact, allNames = async () => (await tableOf(kube, HOSTS)).map((row) => String(row["Name"])) } = options;
  const wanted = typed.map((text) => {
    const name = parseDnsName(text);
    if (name === undefined) throw new InputError(`"${text}" is not a host name`);
    return name as string;
  });
  const reader = new Reader(kube, new Caches(await machineKindOf(kube)));
  const [requests] = await Promise.all([kube.list(JOIN_REQUESTS, { namespace: NAMESPACE }), reader.start(wanted)]);
  const names = new Set(isExact ? wanted : await Promise.all(wanted.map((name) => reader.hostNamed(name, allNames))));
  return pMap(names, (name) => reader.find(name, requests), { concurrency: 16 });
}

export function isKnown({ host, machine, node, asking }: Found): boolean {
  return (host ?? machine ?? node ?? asking[0]) !== undefined;
}

/** For a name that nothing has now. */
export function unknownName({ name, retirements }: Found): InputError {
  const { cause, at } = departureOf(name, retirements) ?? {};
  return new InputError(
    cause === undefined
      ? `never heard from ${name}, and no Host lists it: check the name with "rollcall hosts"`
      : `${name} was ${cause.toLowerCase()}${at ? ` at ${at}` : ""}: see "rollcall history ${name}"`,
  );
}

/** One name, which is an error if nothing has it. */
export async function lookUpKnown(kube: Kube, typed: string): Promise<Found> {
  const [found] = (await lookUp(kube, [typed])) as [Found];
  if (!isKnown(found)) throw unknownName(found);
  return found;
}

/** Fills the caches with as much as the rules in `src/host/names.ts` may look at. */
class Reader {
  readonly #kube: Kube;
  readonly #caches: Caches;
  readonly #fleet: Fleet;
  readonly #requests: RequestReader;
  readonly #fetched = new Map<string, Promise<unknown>>();
  #hasAll = false;
  #hostNames: Promise<string[]> | undefined;

  constructor(kube: Kube, caches: Caches) {
    this.#kube = kube;
    this.#requests = new RequestReader(kube);
    this.#caches = caches;
    this.#fleet = new CachedFleet(caches);
  }

  async start(names: readonly string[]): Promise<void> {
    const { hosts, machines, nodes, retirements, removed, config, infrastructure, network, foreign } = this.#caches;
    this.#hasAll = names.length > MAX_NAMES_TO_GET;
    const labelSelector = this.#hasAll ? undefined : `${LABELS.host} in (${names.map(firstLabel).join()})`;
    await Promise.all([
      ...[removed, config, infrastructure, network].map((cache) => cache.load(this.#kube)),
      this.#caches.machineKind !== OPENSHIFT_MACHINES && foreign.load(this.#kube),
      // A cluster that has not been upgraded yet has no Retirements.
      this.#list(retirements, { labelSelector }).catch(ignoring(404)),
      ...(this.#hasAll ? [this.#list(hosts), this.#list(machines), this.#list(nodes)] : [this.#fetch(names)]),
    ]);
  }

  /** By a Host's own name, by its node's, or by the first label of its name if nothing else has that. */
  async hostNamed(typed: string, allNames: () => Promise<string[]>): Promise<string> {
    const name = hostNameForTyped(typed, this.#fleet);
    const { host, machine, node } = this.#fleet.records(name);
    if (typed.includes(".") || (host ?? machine ?? node) !== undefined) return name;
    this.#hostNames ??= allNames();
    const longer = (await this.#hostNames).filter((other) => firstLabel(other) === typed);
    if (longer.length > 1) throw new InputError(`${typed} could be any of ${longer.join(", ")}: give the whole name`);
    await this.#fetch(longer);
    return longer[0] ?? typed;
  }

  async find(name: string, requests: readonly JoinRequest[]): Promise<Found> {
    const fleet = this.#fleet;
    const [host, machine] = [fleet.host(name), fleet.machine(name)];
    const key = recordedPin(host)?.keyFingerprint;
    const mayBeOwn = ({ nodeName = "", keyFingerprint }: Partial<Pick<Asking, "nodeName" | "keyFingerprint">>) =>
      acceptsName(name, nodeName) || (key !== undefined && keyFingerprint === key);
    // The controller's summary spares us verifying a flood. Requests that it has not answered have none.
    const related = await this.#requests.unadmitted(
      requests.filter(({ status }) => status === undefined || mayBeOwn(status)),
    );
    const asked = related.filter(mayBeOwn);
    const recorded = nodeNamesOf(host, machine);
    await this.#fetch([...recorded, ...asked.map(({ nodeName }) => nodeName)]);

    const asking = asked.filter((one) => one.keyFingerprint === key || mayHaveName(name, one.nodeName, fleet));
    const claimed = asking.map(({ nodeName }) => nodeName).filter((nodeName) => acceptsName(name, nodeName));
    const own = ownNode(name, recorded.length > 0 ? recorded : claimed, fleet);
    return { ...fleet.records(name), ...own, asking, requests, caches: this.#caches, fleet };
  }

  async #fetch(names: readonly string[]): Promise<void> {
    const { hosts, machines, nodes, machineKind } = this.#caches;
    const valid = names.flatMap((name) => (this.#hasAll || !parseDnsName(name) ? [] : [name, firstLabel(name)]));
    const fetch = (name: string) =>
      Promise.all([this.#get(hosts, name), this.#get(nodes, name), this.#get(machines, name, machineKind.namespace)]);
    await pMap(new Set(valid), (name) => this.#fetched.get(name) ?? this.#fetched.set(name, fetch(name)).get(name), {
      concurrency: 8,
    });
  }

  // These store whole objects, which a cache's own list would trim.
  async #get<T extends KubeObject, I extends string>(cache: Cache<T, I>, name: string, namespace?: string) {
    const object = await this.#kube.get(cache.resource, { name, namespace });
    if (object !== undefined) cache.set(keyOf(object.metadata), object);
  }

  async #list<T extends KubeObject, I extends string>(cache: Cache<T, I>, selection?: Selection) {
    for (const object of await this.#kube.list(cache.resource, selection)) cache.set(keyOf(object.metadata), object);
  }
}
