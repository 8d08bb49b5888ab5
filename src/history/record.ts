/** Adding to the history. The command line and the controller both do it, each under its own user. */
import { createHash, randomUUID } from "node:crypto";
import { HISTORY, type HistoryEntry, type HistorySpec, MAX_DETAIL_LENGTH } from "../api/history.ts";
import { LABELS } from "../api/names.ts";
import { timestamp } from "../api/objects.ts";
import { recordLabels } from "../host/retirement.ts";
import { ignoring } from "../kube/api-error.ts";
import type { Kube } from "../kube/client.ts";
import { whoAmI } from "../kube/who-am-i.ts";

export interface Deed extends Pick<HistorySpec, "host" | "action" | "detail" | "formerName"> {
  /** Default: now. */
  readonly at?: string | undefined;
  /** Deeds with the same host, action and `once` get one entry, however often they are recorded. */
  readonly once?: string | undefined;
}

export async function recordHistory(kube: Kube, { once = randomUUID(), ...deed }: Deed): Promise<void> {
  const { host, action, detail, at = timestamp(kube.transport.serverNow()) } = deed;
  const name = createHash("sha256").update(`${host} ${action} ${once}`).digest("hex").slice(0, 32);
  const spec = { ...deed, at, detail: detail.slice(0, MAX_DETAIL_LENGTH), user: await whoAmI(kube) };
  await kube.create(HISTORY, { metadata: { name, labels: labelsOf(spec) }, spec }).catch(ignoring(409));
}

/** Creates an entry of a backup unless the cluster has it. Resolves with whether it did. */
export async function restoreHistory(kube: Kube, { metadata, spec }: HistoryEntry): Promise<boolean> {
  const entry = {
    metadata: { name: metadata.name, labels: labelsOf(spec) },
    spec: { ...spec, restoredBy: await whoAmI(kube) },
  };
  return (await kube.create(HISTORY, entry).catch(ignoring(409))) !== undefined;
}

function labelsOf({ host, action }: HistorySpec): Record<string, string> {
  return { ...recordLabels(host), [LABELS.action]: action };
}
