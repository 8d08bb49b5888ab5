/** A plan, or what was done of it, in words. */
import { counted } from "../../text/lists.ts";
import type { Difference } from "../fields.ts";
import { changesAnything } from "./change.ts";
import type { Changes, Plan } from "./plan.ts";

interface Wording {
  /** These go before and after "created" or "updated". */
  readonly prefix?: string;
  readonly suffix?: string;
  readonly brief?: boolean;
}

/** `brief` leaves out the old and new values. */
export function changeLines(
  { retirements, config, history, hosts, pools }: Changes,
  { prefix = "", suffix = "", brief = false }: Wording,
): string[] {
  const lines = (subject: string, verb: string, differences: readonly Difference[] = [], more = "") => [
    `${subject} ${prefix}${verb === "create" ? "created" : "updated"}${more}${suffix}`,
    ...(brief ? [] : differences.map(differenceLine)),
  ];
  return [
    ...(retirements.length > 0 ? lines(counted(retirements.length, "Retirement"), "create") : []),
    ...(config ? lines(`rollcallconfig/${config.config.metadata.name}`, config.verb, config.differences) : []),
    ...(history.length > 0 ? lines(`${counted(history.length, "line")} of history`, "create") : []),
    ...hosts
      .filter(changesAnything)
      .flatMap(({ host, verb, differences, pin }) =>
        lines(`host/${host.metadata.name}`, verb, differences, pin ? ", pin restored" : ""),
      ),
    ...pools.flatMap(({ metadata }) => lines(`hostpool/${metadata.name}`, "create")),
  ];
}

const SECTION_NAMES: Readonly<Record<string, string>> = {
  labels: "Host label ",
  annotations: "annotation ",
  bmc: "bmc ",
  nodeLabels: "label ",
  taints: "taint ",
};

function differenceLine({ section, key, old, planned }: Difference): string {
  const shown = (value: string | undefined) => (value === undefined ? "(none)" : value || '""');
  return `  ${SECTION_NAMES[section] ?? ""}${key}: ${shown(old)} -> ${shown(planned)}`;
}

export function hazardLines({ hazards }: Plan): string[] {
  if (hazards.length === 0) return [];
  return ["This affects hosts that are in use:", ...hazards.map(({ host, effect }) => `  ${host} ${effect}`)];
}

export function summaryLine({ hosts: all }: Plan, { hosts }: Changes): string {
  const changed = hosts.filter(changesAnything);
  const created = changed.filter(({ verb }) => verb === "create").length;
  const parts = [
    `${created} created`,
    `${changed.length - created} updated`,
    `${all.length - changed.length} unchanged`,
  ];
  return `${counted(all.length, "host")}: ${parts.join(", ")}`;
}
