import { join } from "node:path";
import type { Command } from "commander";
import { DEFAULT_ADMIT_BY } from "../api/config.ts";
import { NAMESPACE } from "../api/names.ts";
import { ALL_ABILITIES } from "../install/abilities.ts";
import { DEFAULT_IMAGE } from "../install/images.ts";
import { stagesOf } from "../install/installation.ts";
import { renderedFiles } from "../install/rendered-files.ts";
import { ASSETS } from "./assets.ts";
import { command } from "./command.ts";
import { type InstallOptions, withInstallOptions } from "./install-options.ts";
import { replaceRenderedFiles } from "./rendered-folder.ts";
import { counted, print } from "./terminal.ts";

interface RenderOptions extends InstallOptions {
  readonly dir: string;
  readonly controllerOnly?: boolean;
}

export function renderCommand(): Command {
  const render = command("render", "Write Rollcall's manifests into an installer's directory", [
    "rollcall render --dir ./cluster --machine-network 192.0.2.0/24",
  ]).requiredOption("--dir <dir>", "the installer's directory; the files go into its openshift/");
  return withInstallOptions(render).option("--controller-only", "no agent: serve annotated Machines only").action(run);
}

function run(options: RenderOptions): void {
  const stages = stagesOf({
    namespace: options.namespace ?? NAMESPACE,
    image: DEFAULT_IMAGE,
    controllerBundle: ASSETS.controller,
    observeOnly: false,
    abilities: { ...ALL_ABILITIES, agents: !options.controllerOnly },
    config: {
      machineNetworks: options.machineNetwork ?? [],
      reservedNetworks: options.reservedNetwork ?? [],
      externalIPNetworks: options.externalIpNetwork ?? [],
      domains: options.domain ?? [],
      admitBy: options.admitBy ?? [...DEFAULT_ADMIT_BY],
      certificates: options.certificates ?? "Rollcall",
    },
  });
  const folder = join(options.dir, "openshift");
  const files = renderedFiles(stages);
  replaceRenderedFiles(folder, files);
  print(`Wrote ${counted(files.size, "file")} to ${folder}`);
}
