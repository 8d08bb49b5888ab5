/** Finding the one host that an operator means, by a name or by anything else that tells hosts apart. */
import { type Host, HOSTS } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import { JOIN_REQUESTS } from "../../api/join-request.ts";
import { NAMESPACE } from "../../api/names.ts";
import { departureOf } from "../../host/retirement.ts";
import type { Kube } from "../../kube/client.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { someOf } from "../../text/lists.ts";
import { askingWith, type Hit, hostsWith } from "../search.ts";
import { type Found, isKnown, lookUp, lookUpKnown, unknownName } from "./look-up.ts";
import { RequestReader } from "./requests.ts";
import { SummaryKube } from "./summary-kube.ts";

export async function search(kube: Kube, text: string): Promise<Found & { readonly by?: Hit["by"] }> {
  const cached = kube.withCachedLists();
  let hosts: Promise<Host[]> | undefined;
  const allHosts = () => (hosts ??= cached.list(HOSTS));
  const allNames = async () => (await allHosts()).map(({ metadata }) => metadata.name);
  const [named] = parseDnsName(text) === undefined ? [] : await lookUp(kube, [text], { allNames });
  // Anyone can ask under a name that reads as another host's serial or address, so what is listed comes first.
  if ((named?.host ?? named?.machine ?? named?.node) !== undefined) return named as Found;
  let hits = hostsWith(text, await allHosts());
  if (hits.length === 0 && named !== undefined && isKnown(named)) return named;
  if (hits.length === 0) {
    const requests = named?.requests ?? (await kube.list(JOIN_REQUESTS, { namespace: NAMESPACE }));
    hits = askingWith(text, await new RequestReader(kube).unadmitted(requests));
  }
  const [hit, ...others] = hits;
  if (hit === undefined) {
    if (named !== undefined && departureOf(named.name, named.retirements)) throw unknownName(named);
    const marks = cached instanceof SummaryKube && cached.isSummary ? "name, address" : "name, serial, address, MAC";
    throw new InputError(`never heard from ${text}, and no Host has it as its ${marks} or key: see "rollcall hosts"`);
  }
  if (others.length > 0) {
    throw new InputError(`${text} is the ${hit.by} of ${someOf(hits.map(({ name }) => name))}: give one name`);
  }
  return { ...(await lookUpKnown(kube, hit.name)), by: hit.by };
}
