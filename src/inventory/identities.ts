/** No two Hosts may be recognised by the same thing. */
import { uuidKey } from "../api/hardware.ts";
import { canonicalMatch, type Host, type Match } from "../api/host.ts";
import { parseAddress } from "../net/address.ts";

/** In canonical form. Two Hosts with one BMC would have a host switched off in another's place. */
export type IdentityFields = Match & {
  readonly bmc?: string | undefined;
  readonly address?: readonly string[] | undefined;
};

export function listedIdentity({ spec }: Host): IdentityFields {
  return {
    ...canonicalMatch(spec?.match),
    bmc: spec?.bmc?.address,
    address: spec?.addresses?.map((text) => parseAddress(text) ?? text),
  };
}

/** One field by which a host is recognised. */
export interface Identity<Owner> {
  readonly owner: Owner;
  readonly field: keyof IdentityFields;
  readonly value: string;
  readonly hasUuid: boolean;
}

export interface Clash<Owner> extends Identity<Owner> {
  /** The owner that has the same identity earlier in the list. */
  readonly holder: Owner;
}

export function identitiesOf<Owner>(owner: Owner, match: IdentityFields): Identity<Owner>[] {
  const fields = Object.entries(match) as [keyof IdentityFields, IdentityFields[keyof IdentityFields]][];
  const hasUuid = match.uuid !== undefined;
  return fields.flatMap(([field, values = []]) => [values].flat().map((value) => ({ owner, field, value, hasUuid })));
}

/** Blades often report their chassis's serial, so Hosts may share one as long as each has a UUID. */
export function clashesAmong<I extends Identity<unknown>>(identities: readonly I[]): (I & Clash<I["owner"]>)[] {
  const holders = new Map<string, I["owner"]>();
  return identities.flatMap((identity) => {
    const { owner, field, value, hasUuid } = identity;
    const key = `${field} ${field === "uuid" ? uuidKey(value) : value}`;
    const alone = `${key} without a UUID`;
    const holder = holders.get(field === "serial" && hasUuid ? alone : key);
    for (const each of hasUuid ? [key] : [key, alone]) if (!holders.has(each)) holders.set(each, owner);
    return holder === undefined || holder === owner ? [] : [{ ...identity, holder }];
  });
}
