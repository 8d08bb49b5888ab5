/** No two Hosts may be recognised by the same thing. */
import type { Match } from "../api/host.ts";

/** One field by which a host is recognised. */
export interface Identity<Owner> {
  readonly owner: Owner;
  readonly field: keyof Match;
  readonly value: string;
}

export interface Clash<Owner> extends Identity<Owner> {
  /** Whose it is in an earlier place in the list. */
  readonly holder: Owner;
}

/** `match` is in canonical form. */
export function identitiesOf<Owner>(owner: Owner, match: Match): Identity<Owner>[] {
  const fields = Object.entries(match) as [keyof Match, string | undefined][];
  return fields.flatMap(([field, value]) => (value === undefined ? [] : [{ owner, field, value }]));
}

export function clashesAmong<I extends Identity<unknown>>(identities: readonly I[]): (I & Clash<I["owner"]>)[] {
  const holders = new Map<string, I["owner"]>();
  return identities.flatMap((identity) => {
    const key = `${identity.field} ${identity.value}`;
    const holder = holders.get(key);
    if (holder === undefined) holders.set(key, identity.owner);
    return holder === undefined || holder === identity.owner ? [] : [{ ...identity, holder }];
  });
}
