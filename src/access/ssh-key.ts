/** OpenSSH's public keys. */

/** "type base64", with no options and no comment. */
export type SshKey = string & { readonly brand: "SshKey" };

/** How many length-prefixed fields a key of each type has, counting the type itself (RFC 4253, 5656 and 8709). */
const FIELD_COUNTS = new Map([
  ["ssh-ed25519", 2],
  ["ssh-rsa", 3],
  ["ecdsa-sha2-nistp256", 3],
  ["ecdsa-sha2-nistp384", 3],
  ["ecdsa-sha2-nistp521", 3],
  ["sk-ssh-ed25519@openssh.com", 3],
  ["sk-ecdsa-sha2-nistp256@openssh.com", 4],
]);

/** Takes one line of a .pub file. Refuses a key that is cut short, or that is not of the type that it says. */
export function parseSshKey(text: string): SshKey | undefined {
  const [, type = "", encoded = ""] = /^(\S+)[ \t]+([A-Za-z0-9+/]+={0,2})(?:[ \t].*)?$/.exec(text.trim()) ?? [];
  const blob = Buffer.from(encoded, "base64");
  const fields = fieldsOf(blob);
  if (fields.length !== FIELD_COUNTS.get(type) || fields[0]?.toString("latin1") !== type) return undefined;
  return `${type} ${blob.toString("base64")}` as SshKey;
}

function fieldsOf(blob: Buffer): Buffer[] {
  const fields: Buffer[] = [];
  let end = 0;
  while (end + 4 <= blob.length) {
    const start = end + 4;
    end = start + blob.readUInt32BE(end);
    fields.push(blob.subarray(start, end));
  }
  return end === blob.length ? fields : [];
}

/** The keys in what a host reported: the first of each type. */
export function hostKeysIn(annotation: string): SshKey[] {
  const keys = annotation.split("\n").flatMap((line) => parseSshKey(line) ?? []);
  const typeOf = (key: SshKey) => key.slice(0, key.indexOf(" "));
  return keys.filter((key, index) => keys.findIndex((other) => typeOf(other) === typeOf(key)) === index);
}

/** A P-256 key from the coordinates of its JWK. */
export function sshKeyOfP256({ x = "", y = "" }: { x?: string | undefined; y?: string | undefined }): SshKey {
  const type = "ecdsa-sha2-nistp256";
  const uncompressed = Buffer.concat([Buffer.of(4), Buffer.from(x, "base64url"), Buffer.from(y, "base64url")]);
  const fields = [Buffer.from(type), Buffer.from("nistp256"), uncompressed];
  const blob = Buffer.concat(fields.flatMap((field) => [Buffer.of(0, 0, 0, field.length), field]));
  return `${type} ${blob.toString("base64")}` as SshKey;
}
