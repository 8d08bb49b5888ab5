import type { Grant } from "../../src/api/enrolment.ts";
import { AGENT_ANNOTATIONS } from "../../src/api/names.ts";
import type { Machine } from "../../src/api/objects.ts";
import type { Kube } from "../../src/kube/client.ts";
import { type HardwareSummary, summariseHardware } from "../discover/hardware-summary.ts";
import { annotate } from "./annotate.ts";

/** What a busy host did not find in time keeps the value that it had. */
export async function reportHardware(
  kube: Kube,
  grant: Omit<Grant, "token">,
  { metadata }: Machine,
  signal: AbortSignal,
): Promise<void> {
  const stored = metadata.annotations?.[AGENT_ANNOTATIONS.inventory];
  const found = Object.entries(await summariseHardware()).filter(([, value]) => value !== undefined);
  const inventory = JSON.stringify({
    ...(JSON.parse(stored ?? "{}") as HardwareSummary),
    ...Object.fromEntries(found),
  });
  if (inventory !== stored) await annotate(kube, grant, { inventory }, signal);
}
