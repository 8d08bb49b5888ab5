import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Json } from "../cluster/client.ts";
import { writeFiles } from "../hosts/host-files.ts";
import { GUEST_FILES } from "../hosts/machine.ts";
import type { Namespaces } from "../hosts/namespaces.ts";
import { findProgram } from "../support/requirements.ts";

export function inlineFile(path: string, text: string, mode = 0o644): object {
  return { path, mode, overwrite: true, contents: { source: `data:,${encodeURIComponent(text)}` } };
}

/** What OpenShift's own MachineConfigs and its machine-config server give every host. */
export async function platformConfig(kubeconfig: string): Promise<Json> {
  const folder = join(GUEST_FILES, "units");
  const units = (await readdir(folder)).map(async (name) => {
    const contents = await readFile(join(folder, name), "utf8");
    return { name, contents, ...(contents.includes("[Install]") && { enabled: true }) };
  });
  const files = [
    inlineFile("/etc/kubernetes/kubeconfig", kubeconfig, 0o600),
    inlineFile("/var/lib/kubelet/config.json", '{"auths":{}}', 0o600),
    inlineFile("/etc/ignition-machine-config-encapsulated.json", "{}"),
  ];
  return { ignition: { version: "3.2.0" }, storage: { files }, systemd: { units: await Promise.all(units) } };
}

/** A pointer config, like worker.ign, except that what it points to is inline. */
export function merging(configs: readonly Json[]): object {
  const source = (config: Json) => `data:;base64,${Buffer.from(JSON.stringify(config)).toString("base64")}`;
  return { ignition: { version: "3.2.0", config: { merge: configs.map((config) => ({ source: source(config) })) } } };
}

/** Has the real Ignition merge these configs and lay them into `root`. Its own files go into `workFolder`. */
export async function runIgnition(inside: Namespaces, workFolder: string, root: string, configs: Json[]) {
  await writeFiles(workFolder, { "config.ign": JSON.stringify(merging(configs)) });
  // Debian builds Ignition to relabel what it writes, and the lab has no SELinux.
  await writeFiles(workFolder, { "bin/setfiles": "#!/bin/sh\ncat >/dev/null\n" }, 0o755);

  const env = { IGNITION_CONFIG_FILE: join(workFolder, "config.ign"), PATH: `${workFolder}/bin:${process.env.PATH}` };
  for (const stage of ["fetch", "files"]) {
    // Every platform but "file" would call a metadata service.
    const flags = ["-platform=file", `-stage=${stage}`, `-root=${root}`, "-log-to-stdout"];
    await inside.mustRun([findProgram("ignition")!, ...flags], { env });
  }
}
