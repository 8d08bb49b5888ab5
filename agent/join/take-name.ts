/** A host that booted as localhost takes the name that its grant gives it. */
import { isLocalhost } from "../../src/net/localhost.ts";
import { sleep } from "../../src/runtime/backoff.ts";
import { discoverNodeName } from "../discover/facts.ts";
import { readKubeletCertificate } from "../host/kubelet-files.ts";
import { type Attempt, StartOver } from "./attempt.ts";

/** The container cannot set a name. rollcall-hostname.path sees this file, and its service does. */
const NAME_REQUEST = "/run/rollcall/hostname";
const LOOK_EVERY_MS = 200;
/** The service may have failed, and the token does not last for ever. */
const START_OVER_AFTER_MS = 60_000;

/** Resolves once kubelet would register under a real name. If DHCP names the host first, that name stands. */
export async function takeName({ disk, progress, signal }: Attempt, name: string | undefined): Promise<void> {
  const isNameless = () => isLocalhost(discoverNodeName(disk));
  // A host with a certificate has been a Node, and has lost its name. Its claim is refused, where an operator sees it.
  if (name === undefined || !isNameless() || readKubeletCertificate(disk, "client") !== undefined) return;
  disk.write(NAME_REQUEST, `${name}\n`, 0o644);
  progress.report({ state: "Waiting", reason: "AwaitingHostname", message: `this host is to be named ${name}` });
  try {
    for (const began = performance.now(); isNameless(); signal.throwIfAborted()) {
      if (performance.now() - began > START_OVER_AFTER_MS) throw new StartOver();
      await sleep(LOOK_EVERY_MS, signal);
    }
  } finally {
    disk.remove(NAME_REQUEST);
  }
}
