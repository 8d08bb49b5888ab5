/** One host's screen. It reads what `rollcall explain` reads, and falls back on the Host alone if it may not. */
import type { Host } from "../../api/host.ts";
import { InputError } from "../../api/input-error.ts";
import { explain } from "../../diagnosis/explain.ts";
import type { Finding } from "../../diagnosis/findings.ts";
import { gather } from "../../diagnosis/read/gather.ts";
import { lookUpKnown } from "../../diagnosis/read/look-up.ts";
import { readHistory } from "../../history/read.ts";
import type { Kube } from "../../kube/client.ts";
import { entryOf, factsOf, originsOf } from "../view/host-facts.ts";
import type { HostDetail } from "../view/model.ts";
import { mapped, valueOf } from "../view/part.ts";
import { proofsOfHardware, proofsOfHost, withholding } from "../view/withhold.ts";
import { failureOf, partOf } from "./failure.ts";

export interface DetailRequest {
  readonly name: string;
  /** As the watch has it. */
  readonly host: Host | undefined;
  readonly seesProofs: boolean;
}

export async function readHostDetail(kube: Kube, { name, host, seesProofs }: DetailRequest): Promise<HostDetail> {
  const found = await lookUpKnown(kube, name).then(
    (value) => ({ value }),
    (error: unknown) => {
      if (error instanceof InputError) throw error;
      return { failure: failureOf(error) };
    },
  );
  const subject = valueOf(found) ?? { name, host, asking: [] };
  const [seen, history] = await Promise.all([
    "value" in found ? partOf(() => gather(kube, found.value)) : found,
    partOf(() => readHistory(kube, subject.name)),
  ]);
  const applicants = [...subject.asking, valueOf(seen)?.misnamed].flatMap((one) => one ?? []);
  const proofs = [...proofsOfHost(subject.host), ...applicants.flatMap(({ hardware }) => proofsOfHardware(hardware))];
  const hide = withholding(seesProofs ? [] : proofs);
  const shown = (finding: Finding): Finding => ({
    ...finding,
    message: hide(finding.message),
    ...(finding.state === "blocked" && { remedy: hide(finding.remedy) }),
  });
  return {
    name: subject.name,
    ...factsOf(subject, seesProofs),
    steps: mapped(seen, (value) => explain(value).map(shown)),
    origins: mapped(seen, ({ node, machine, fleet }) => originsOf(node, machine, fleet)),
    history: mapped(history, (entries) => entries.toReversed().map(entryOf)),
  };
}
