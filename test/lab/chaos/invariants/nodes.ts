/** A Node is deleted only by a decision, and loses no label or taint of its Host's or of an administrator's. */
import type { Json } from "../../cluster/client.ts";
import type { Findings } from "./findings.ts";
import { isLeaving } from "./hosts.ts";
import type { Change, Store } from "./store.ts";

const OUT_OF_SERVICE = "node.kubernetes.io/out-of-service";

/** The labels and taints that the test gave it, through its Host or by hand. */
export function marksOf({ metadata, spec }: Json): string[] {
  const labels = Object.keys(metadata.labels).map((key) => `label ${key}`);
  const taints = (spec.taints ?? []).map(({ key }) => `taint ${key}`);
  return [...labels, ...taints].filter((mark) => mark.includes(" example.test/"));
}

export const isReady = (node: Json) =>
  node?.status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
export const isFenced = (node: Json) => node?.spec.taints?.some(({ key }) => key === OUT_OF_SERVICE);

export function checkNode({ name, before, after }: Change, store: Store, findings: Findings): void {
  if (before === undefined) return;
  const fail = (what: string) => findings.fail(`Node ${name} ${what}`);
  if (after === undefined) return isLeaving(store.get("hosts", name)) ? undefined : fail("was deleted");
  if (marksOf(before).length > 0) findings.count("versions of marked Nodes");
  for (const mark of marksOf(before)) if (!marksOf(after).includes(mark)) fail(`lost its ${mark}`);
  if (isFenced(before) && !isFenced(after) && !isReady(after)) fail("lost the taint of its fence while it was down");
  if (!isFenced(before) && isFenced(after) && isReady(after)) fail("was tainted as fenced while it was Ready");
}
