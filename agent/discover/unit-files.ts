/** Loads kubelet's unit from its files as systemd would, for when systemd cannot be asked, as under `--root`. */
import { hostname } from "node:os";
import { basename, dirname } from "node:path";
import { firstLabel } from "../../src/net/dns-name.ts";
import type { Disk } from "../host/disk.ts";
import { serviceSettings, splitWords } from "./systemd-syntax.ts";

/** A service as systemd holds it: drop-ins merged, quotes and specifiers resolved, variables not yet expanded. */
export interface LoadedUnit {
  readonly command: readonly string[];
  /** Each as `NAME=value`. */
  readonly environment: readonly string[];
  /** The text of each `EnvironmentFile=`, in order. */
  readonly environmentFiles: readonly string[];
}

const UNIT = "kubelet.service";

/** A file hides those of the same name in later folders. */
const UNIT_FOLDERS = [
  "/etc/systemd/system.control",
  "/run/systemd/system.control",
  "/etc/systemd/system",
  "/run/systemd/system",
  "/run/systemd/generator",
  "/usr/local/lib/systemd/system",
  "/usr/lib/systemd/system",
];

export function loadUnitFiles(disk: Disk): LoadedUnit {
  const main = UNIT_FOLDERS.map((folder) => disk.read(`${folder}/${UNIT}`)).find((text) => text !== undefined);
  const settings = [main, ...dropIns(disk).map((path) => disk.read(path))].flatMap((text = "") =>
    serviceSettings(text),
  );
  /** An empty assignment clears the ones before it. */
  const valuesOf = (key: string) => {
    const values = settings.filter(([name]) => name === key).map(([, value]) => value);
    return values.slice(values.lastIndexOf("") + 1);
  };
  const expand = (text: string) => text.replace(/%(.)/g, (whole, letter: string) => specifier(disk, letter) ?? whole);
  return {
    command: valuesOf("ExecStart").flatMap(splitWords).map(expand),
    environment: valuesOf("Environment").flatMap(splitWords).map(expand),
    environmentFiles: valuesOf("EnvironmentFile")
      .flatMap((pattern) => matchingFiles(disk, expand(pattern.replace(/^-/, ""))))
      .map((path) => disk.read(path) ?? ""),
  };
}

/** They apply in the order of their names, whichever folder they are in. */
function dropIns(disk: Disk): string[] {
  const folders = [`${UNIT}.d`, "service.d"].flatMap((name) => UNIT_FOLDERS.map((folder) => `${folder}/${name}`));
  const paths = folders.flatMap((folder) => matchingFiles(disk, `${folder}/*.conf`));
  const byName = new Map(paths.toReversed().map((path) => [basename(path), path]));
  return [...byName].toSorted(([a], [b]) => (a < b ? -1 : 1)).map(([, path]) => path);
}

function matchingFiles(disk: Disk, pattern: string): string[] {
  if (!/[*?]/.test(pattern)) return [pattern];
  const source = basename(pattern).replace(/\W/g, (sign) => ({ "*": ".*", "?": "." })[sign] ?? `\\${sign}`);
  const names = disk.list(dirname(pattern)).filter((name) => new RegExp(`^(?!\\.)${source}$`).test(name));
  return names.map((name) => `${dirname(pattern)}/${name}`);
}

const FIXED_SPECIFIERS: Readonly<Record<string, string>> = {
  "%": "%",
  n: UNIT,
  N: "kubelet",
  p: "kubelet",
  j: "kubelet",
  i: "",
  u: "root",
  h: "/root",
  E: "/etc",
  S: "/var/lib",
  t: "/run",
};

function specifier(disk: Disk, letter: string): string | undefined {
  if (letter === "H") return hostname();
  if (letter === "l" || letter === "q") return firstLabel(hostname());
  if (letter === "m") return disk.read("/etc/machine-id")?.trim();
  return FIXED_SPECIFIERS[letter];
}
