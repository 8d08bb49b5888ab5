/** The addresses to which the cluster's own names resolve. On platform None, nothing else tells of its balancers. */
import { type ClusterAddress, type ClusterLookup, MAX_CLUSTER_ADDRESSES } from "../api/claims.ts";
import { timestamp } from "../api/objects.ts";

/** A name server may give only some of a name's addresses in each answer. */
const KEEP_UNSEEN_MS = 24 * 60 * 60_000;
const RENEW_AFTER_MS = KEEP_UNSEEN_MS / 2;

export type Answer = Omit<ClusterAddress, "seenAt">;

/** The console's name has a record even at a site that allows no wildcard. */
export function clusterNames(domain: string): string[] {
  return ["api", "api-int", "console-openshift-console.apps"].map((label) => `${label}.${domain}`);
}

/** What is known after these answers. An address is forgotten only if its name has long resolved to others. */
export function withAnswers(
  known: ClusterLookup | undefined,
  domain: string,
  answers: readonly Answer[],
  now: Date,
): ClusterLookup {
  const idOf = ({ name, address }: Answer) => `${name} ${address}`;
  const ageMs = ({ seenAt }: ClusterAddress) => now.getTime() - Date.parse(seenAt);
  const before = new Map((known?.domain === domain ? known.addresses : []).map((each) => [idOf(each), each]));
  const answered = new Set(answers.map(({ name }) => name));
  const after = new Map([...before].filter(([, old]) => !answered.has(old.name) || ageMs(old) < KEEP_UNSEEN_MS));
  for (const answer of answers) {
    const old = before.get(idOf(answer));
    const seenAt = old !== undefined && ageMs(old) < RENEW_AFTER_MS ? old.seenAt : timestamp(now);
    const owner = answer.owner ?? old?.owner;
    after.set(idOf(answer), { name: answer.name, address: answer.address, ...(owner && { owner }), seenAt });
  }
  return { domain, addresses: [...after.values()].slice(0, MAX_CLUSTER_ADDRESSES) };
}
