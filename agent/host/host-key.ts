import { createPrivateKey, type KeyObject } from "node:crypto";
import { generateKey, isP256 } from "../../src/pki/keys.ts";
import type { Disk } from "./disk.ts";
import { SetupError } from "./progress.ts";

const KEY_FILE = "/var/lib/rollcall/host-key.pem";

/** The key is on disk before anyone hears of it, so no power failure can leave a pinned host without its key. */
export function loadOrCreateHostKey(disk: Disk): KeyObject {
  if (disk.read(KEY_FILE) === undefined) {
    disk.create(KEY_FILE, generateKey().export({ format: "pem", type: "pkcs8" }).toString(), 0o600);
  }
  try {
    const key = createPrivateKey(disk.read(KEY_FILE) ?? "");
    if (isP256(key)) return key;
  } catch {
    // OpenSSL's error is dropped, because the one below says more.
  }
  // A new key would be a new identity, and that is the operator's call.
  throw new SetupError(
    "CorruptKey",
    `${disk.path(KEY_FILE)} is not a P-256 private key: restore it, or delete it and run "rollcall approve NAME --keep-node"`,
  );
}
