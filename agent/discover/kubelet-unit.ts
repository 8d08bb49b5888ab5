/** What kubelet will be started with, read from its unit as systemd would read it. */
import type { Disk } from "../host/disk.ts";

export interface KubeletFlags {
  /** `--node-ip` with its variables expanded; unset if the unit has no such flag. */
  readonly nodeIP: string | undefined;
  /** OpenShift passes KUBELET_NODE_IPS in place of KUBELET_NODE_IP only on a dual-stack cluster. */
  readonly isDualStack: boolean;
  readonly hostnameOverride: string | undefined;
  readonly environment: ReadonlyMap<string, string>;
}

const UNIT = "/etc/systemd/system/kubelet.service";

export function readKubeletFlags(disk: Disk): KubeletFlags {
  const dropIns = disk.list(`${UNIT}.d`).filter((name) => name.endsWith(".conf"));
  const texts = [UNIT, ...dropIns.map((name) => `${UNIT}.d/${name}`)].map((path) => disk.read(path) ?? "");
  const settings = texts.flatMap(assignments);
  /** An empty assignment clears the ones before it. */
  const valuesOf = (key: string) => {
    const values = settings.filter(([name]) => name === key).map(([, value]) => value);
    return values.slice(values.lastIndexOf("") + 1);
  };

  // Whatever their order in the unit, files override Environment= lines.
  const files = valuesOf("EnvironmentFile").map((path) => disk.read(path.replace(/^-/, "")) ?? "");
  const environment = new Map([
    ...valuesOf("Environment").flatMap(words).flatMap(assignments),
    ...files.flatMap(assignments).map(([name, value]) => [name, unquote(value)] as const),
  ]);
  const command = valuesOf("ExecStart").join(" ");
  const flag = (name: string) => [...command.matchAll(new RegExp(`--${name}[= ](\\S*)`, "g"))].at(-1)?.[1];
  const expand = (text: string) =>
    unquote(text).replace(/\$\{?(\w+)\}?/g, (_, name: string) => environment.get(name) ?? "");

  const nodeIP = flag("node-ip");
  return {
    nodeIP: nodeIP === undefined ? undefined : expand(nodeIP),
    isDualStack: nodeIP?.includes("KUBELET_NODE_IPS") ?? false,
    hostnameOverride: expand(flag("hostname-override") ?? "${KUBELET_NODE_NAME}") || undefined,
    environment,
  };
}

/** The `KEY=value` lines of a unit or an environment file, with comments dropped and continued lines joined. */
function assignments(text: string): (readonly [string, string])[] {
  const lines = text.replace(/^[ \t]*[#;].*\n?/gm, "").replace(/\\\r?\n/g, " ");
  return [...lines.matchAll(/^[ \t]*(\w+)[ \t]*=(.*)$/gm)].map(([, key = "", value = ""]) => [key, value.trim()]);
}

function words(text: string): string[] {
  return (text.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? []).map(unquote);
}

function unquote(text: string): string {
  return text.replace(/"([^"]*)"|'([^']*)'/g, "$1$2");
}
