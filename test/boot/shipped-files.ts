import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import type { BootedHost } from "../lab/boot/booted-host.ts";
import type { Json } from "../lab/cluster/client.ts";

export interface ShippedFile {
  readonly path: string;
  readonly mode: number;
  readonly text: string;
}

/** Every file and unit of an Ignition config, as it should be on disk. */
export function shippedFiles({ storage, systemd }: Json): ShippedFile[] {
  const decode = (source: string) => String(gunzipSync(Buffer.from(source.split(",")[1]!, "base64")));
  return [
    ...storage.files.map(({ path, mode, contents }: Json) => ({ path, mode, text: decode(contents.source) })),
    ...systemd.units.map(({ name, contents }: Json) => ({
      path: `/etc/systemd/system/${name}`,
      mode: 0o644,
      text: contents,
    })),
  ];
}

export function enabledUnits({ systemd }: Json): string[] {
  return systemd.units.filter((unit: Json) => unit.enabled).map((unit: Json) => unit.name);
}

/**
 * What the MachineConfig daemon would degrade the node for: other content, another mode, or a disabled unit. A file
 * that was changed and changed back counts too, since it is newer than the report that Ignition writes last.
 */
export async function driftFrom(config: Json, host: BootedHost): Promise<string[]> {
  const drifted: string[] = [];
  for (const { path, mode, text } of shippedFiles(config)) {
    const { stdout } = await host.exec(
      "sh",
      "-c",
      'find "$0" ! -cnewer "$1" -printf "%m\\n" && sha256sum <"$0"',
      path,
      "/etc/.ignition-result.json",
    );
    if (stdout !== `${mode.toString(8)}\n${createHash("sha256").update(text).digest("hex")}  -\n`) drifted.push(path);
  }
  for (const unit of enabledUnits(config)) {
    if ((await host.exec("systemctl", "is-enabled", unit)).stdout !== "enabled\n") drifted.push(unit);
  }
  return drifted;
}
