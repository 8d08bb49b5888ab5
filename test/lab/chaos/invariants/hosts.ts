/** A Host keeps its pin until that is retired, and nothing retired is ever admitted. */
import type { Json } from "../../cluster/client.ts";
import type { Findings } from "./findings.ts";
import type { Change, Store } from "./store.ts";

/** Whether a decision is taking the host out of the cluster, so that it may lose its Node and its addresses. */
export function isLeaving(host: Json): boolean {
  return host === undefined || host.spec.blocked === true || host.spec.replacement?.id !== host.status?.replacementID;
}

function retiredIn(store: Store, host: Json): Json[] {
  const records = [...store.all("retirements").values()].map(({ spec }) => spec);
  const boards = records.filter((spec) => spec.host === host.metadata.name).map(({ hardware }) => hardware ?? {});
  return [...records, ...boards, ...(host.spec.retired ?? [])];
}

export function checkHost({ name, before, after }: Change, store: Store, findings: Findings): void {
  findings.count("versions of Hosts");
  const fail = (what: string) => findings.fail(`Host ${name} ${what}: ${JSON.stringify([after?.spec, after?.status])}`);
  if (after === undefined) return isLeaving(before) ? undefined : fail("was deleted");
  const [old, status] = [before?.status ?? {}, after.status ?? {}];
  const retired = retiredIn(store, after);
  const isRetired = (key: string) => retired.some(({ keyFingerprint }) => keyFingerprint === key);

  if (status.keyFingerprint !== undefined && status.keyFingerprint !== old.keyFingerprint) {
    if (retired.length > 0) findings.count("admissions after a retirement");
    if (isRetired(status.keyFingerprint)) fail("admitted a retired key");
    if (retired.some(({ serial }) => serial && serial === status.identity?.serial)) fail("admitted a retired board");
  }
  if (old.keyFingerprint === undefined || isRetired(old.keyFingerprint)) return;
  const wasEverBlocked = after.spec.blocked !== undefined;
  const kept = [
    "keyFingerprint",
    "admittedAt",
    "nodeName",
    "tpm",
    ...(old.phase === "Joined" && !wasEverBlocked ? ["phase"] : []),
  ];
  for (const field of kept)
    if (old[field] !== undefined && old[field] !== status[field]) fail(`lost its ${field} ${old[field]}`);
}
