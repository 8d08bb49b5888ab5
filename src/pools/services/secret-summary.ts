import { createHash } from "node:crypto";
import { parseSshKey, type SshKey } from "../../access/ssh-key.ts";
import { GROUP } from "../../api/names.ts";
import type { Secret } from "../api/services.ts";

/** On a jump host's own Secret: the public half of its key. */
export const PUBLIC_KEY_ANNOTATION = `${GROUP}/ssh-public-key`;

/** All that is kept of a Secret. It has none of the contents. */
export interface SecretSummary {
  /** Changes with the contents. Salted with the UID, so that a Deployment's readers cannot test guesses against it. */
  readonly revision: string;
  readonly keys: readonly string[];
  readonly privateKeys: readonly string[];
  readonly publicKey: SshKey | undefined;
}

const PRIVATE_KEY = /^-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----\r?\n[^]+\n-----END \1-----\s*$/;

export function summariseSecret({ metadata, data = {} }: Secret): SecretSummary {
  const keys = Object.keys(data).sort();
  const contents = JSON.stringify([metadata.uid, keys.map((key) => [key, data[key]])]);
  return {
    revision: createHash("sha256").update(contents).digest("hex"),
    keys,
    privateKeys: keys.filter((key) => PRIVATE_KEY.test(Buffer.from(data[key] ?? "", "base64").toString("latin1"))),
    publicKey: parseSshKey(metadata.annotations?.[PUBLIC_KEY_ANNOTATION] ?? ""),
  };
}
