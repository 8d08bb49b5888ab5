/** A lower-case RFC 1123 name with no trailing dot. */
export type DnsName = string & { readonly brand: "DnsName" };

const LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
export const DNS_NAME = new RegExp(`^${LABEL}(\\.${LABEL})*$`);
export const MAX_DNS_NAME_LENGTH = 253;

export function parseDnsName(text: string): DnsName | undefined {
  // Only ASCII is folded: toLowerCase would turn the Kelvin sign into a plain "k".
  const name = text
    .trim()
    .replace(/\.$/, "")
    .replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  return name.length <= MAX_DNS_NAME_LENGTH && DNS_NAME.test(name) ? (name as DnsName) : undefined;
}

export function firstLabel(name: string): string {
  const dot = name.indexOf(".");
  return dot === -1 ? name : name.slice(0, dot);
}

/** Whether the name is the domain itself or lies anywhere below it. */
export function isWithin(name: string, domain: string): boolean {
  return name === domain || name.endsWith(`.${domain}`);
}

/** What follows the first label, if anything does. */
export function domainOf(name: string): string | undefined {
  return name.slice(firstLabel(name).length + 1) || undefined;
}
