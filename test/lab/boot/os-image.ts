import { createHash } from "node:crypto";
import { realpath } from "node:fs/promises";
import { cached } from "../support/cache.ts";
import { mustRun } from "../support/processes.ts";

/** What the boot tests need from the machine that runs them, for `lacks`. */
export const BOOT_NEEDS = ["root", "debootstrap", "systemd-nspawn", "ignition"];

// debootstrap cannot resolve podman's virtual dependency on a network stack, so netavark is named.
// NetworkManager sets the hostname through polkit, which needs libpam-systemd. dnsmasq is a DHCP server for it.
const PACKAGES =
  "containerd,dbus,dnsmasq-base,iproute2,libpam-systemd,netavark,network-manager,openssl,podman,runc,systemd";

/** A small Debian that stands in for RHCOS. Its systemd is 252, as on RHEL 9. */
export async function osImage(): Promise<string> {
  const name = `debian-12-${createHash("sha256").update(PACKAGES).digest("hex").slice(0, 8)}`;
  const install = ["debootstrap", "--variant=minbase", `--include=${PACKAGES}`, "bookworm"];
  // In a mount namespace of its own, an interrupted debootstrap leaves nothing mounted in the cache.
  return realpath(await cached(name, (folder) => mustRun(["unshare", "--mount", ...install, folder])));
}
