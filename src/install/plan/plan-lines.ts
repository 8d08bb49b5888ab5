/** An install's plan as the operator reads it. */
import { counted } from "../../text/lists.ts";
import { isOwned, type Manifest, titleOf } from "../manifests/manifest.ts";
import type { Drift } from "./drift.ts";
import type { InstallPlan } from "./install-plan.ts";

const MAX_FIELDS_SHOWN = 8;

/** One line for each object, and under it what differs. `present` has each object that exists, by its title. */
export function planLines({ apply, prune }: InstallPlan, present: ReadonlyMap<string, Drift>): string[] {
  function linesFor(manifest: Manifest): string[] {
    const title = titleOf(manifest);
    const drift = present.get(title);
    if (drift === undefined) return [`create ${title}`];
    const fields = [...drift.changes, ...drift.additions.map((addition) => `${addition}, stays`)];
    const more = fields.length > MAX_FIELDS_SHOWN ? [`and ${fields.length - MAX_FIELDS_SHOWN} more`] : [];
    const details = [...fields.slice(0, MAX_FIELDS_SHOWN), ...more].map((line) => `         ${line}`);
    return [`${drift.changes.length > 0 ? "update" : "keep  "} ${title}`, ...details];
  }
  const ours = apply.filter(isOwned).map((manifest) => present.get(titleOf(manifest)));
  const differing = ours.filter((drift) => !drift || drift.changes.length + drift.additions.length > 0).length;
  return [
    ...apply.flatMap(linesFor),
    ...prune.map((object) => `delete ${titleOf(object)}`),
    ...(ours.some(Boolean) ? [verdict(differing + prune.length)] : []),
  ];
}

function verdict(differing: number): string {
  if (differing === 0) return "These objects are as this version ships them.";
  return `${counted(differing, "object")} ${differing === 1 ? "differs" : "differ"} from what this version ships.`;
}
