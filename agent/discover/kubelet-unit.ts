/** The name and addresses that kubelet is given on its command line. */
import { COPIES, type Disk } from "../host/disk.ts";
import { expandVariables, parseEnvironmentFile, splitAssignment, splitWords } from "./systemd-syntax.ts";
import { type LoadedUnit, loadUnitFiles } from "./unit-files.ts";

export interface KubeletFlags {
  /** Unset if the unit says nothing of it. Empty or a wildcard if it leaves the choice to kubelet. */
  readonly nodeIP: string | undefined;
  readonly hostnameOverride: string | undefined;
}

export function readKubeletFlags(disk: Disk): KubeletFlags {
  const unit = readSavedUnit(disk) ?? loadUnitFiles(disk);
  // Whatever their order in the unit, files override Environment= lines.
  const environment = new Map([
    ...unit.environment.flatMap(splitAssignment),
    ...unit.environmentFiles.flatMap(parseEnvironmentFile),
  ]);
  const words = expandVariables(unit.command, environment).flatMap((word, index, all) =>
    all[index - 1] === "-c" ? scriptWords(word, environment) : word,
  );
  // Without the flag, OpenShift's variable for it is believed: the unit may start a script that passes it on.
  return {
    nodeIP: lastFlag(words, "--node-ip") ?? environment.get("KUBELET_NODE_IP"),
    hostnameOverride: (lastFlag(words, "--hostname-override") ?? environment.get("KUBELET_NODE_NAME")) || undefined,
  };
}

/** What `rollcall-agent copy` got from systemd: two properties as busctl's JSON, then each environment file in base64. */
function readSavedUnit(disk: Disk): LoadedUnit | undefined {
  const [execStart, environment, ...files] = disk.read(`${COPIES}/kubelet-unit`)?.split("\n") ?? [];
  if (!execStart || !environment) return undefined;
  const commands = (JSON.parse(execStart) as { data: [program: string, words: string[]][] }).data;
  return {
    command: commands.flatMap(([, words]) => words),
    environment: (JSON.parse(environment) as { data: string[] }).data,
    environmentFiles: files.map((file) => Buffer.from(file, "base64").toString()),
  };
}

/** The words of `sh -c SCRIPT`. A shell expands `$NAME` inside a word too. */
function scriptWords(script: string, environment: ReadonlyMap<string, string>): string[] {
  return splitWords(script.replace(/\$\{?(\w+)\}?/g, (_, name: string) => environment.get(name) ?? ""));
}

/** Kubelet takes `--flag=value` and `--flag value`, and underscores for dashes. */
function lastFlag(words: readonly string[], flag: string): string | undefined {
  const values = words.flatMap((word, index) => {
    const [name, value] = splitAssignment(word)[0] ?? [word, words[index + 1] ?? ""];
    return name.replaceAll("_", "-") === flag ? [value] : [];
  });
  return values.at(-1);
}
