/** What a host says it is made of. The host writes this, so each field is checked, and one that is wrong is left out. */
import * as v from "valibot";
import { ANNOTATIONS } from "../api/names.ts";
import type { KubeObject } from "../api/objects.ts";

const MAX_TEXT_LENGTH = 64;

const Text = v.pipe(
  v.string(),
  v.nonEmpty(),
  v.transform((text) => text.slice(0, MAX_TEXT_LENGTH).replace(/[^ -~]/g, "?")),
);
const Bytes = v.pipe(v.number(), v.safeInteger(), v.minValue(1));

const Reported = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    vendor: v.fallback(v.optional(Text), undefined),
    model: v.fallback(v.optional(Text), undefined),
    memoryBytes: v.fallback(v.optional(Bytes), undefined),
  }),
);
export type ReportedHardware = Partial<v.InferOutput<typeof Reported>>;

export function reportedHardware(machine: KubeObject | undefined): ReportedHardware {
  const result = v.safeParse(Reported, machine?.metadata.annotations?.[ANNOTATIONS.inventory]);
  return result.success ? result.output : {};
}

export function memoryGiB({ memoryBytes }: ReportedHardware): string | undefined {
  return memoryBytes === undefined ? undefined : String(Number((memoryBytes / 2 ** 30).toFixed(2)));
}

export function describeHardware(hardware: ReportedHardware): string | undefined {
  const [{ vendor, model }, memory] = [hardware, memoryGiB(hardware)];
  const facts = [vendor && `vendor ${vendor}`, model && `model ${model}`, memory && `${memory} GiB of memory`];
  return facts.filter(Boolean).join(", ") || undefined;
}
