/** Writes of a Node that its kubelet cannot make fail, whether by writing it in a loop or by filling its annotations. */
import { ANNOTATIONS } from "../../api/names.ts";
import type { Node } from "../../api/objects.ts";
import { isWithin } from "../../net/dns-name.ts";
import type { NodePlan } from "./node-plan.ts";

/** One step of a JSON patch (RFC 6902). */
export interface Step {
  readonly op: "test" | "add" | "remove";
  readonly path: string;
  readonly value?: unknown;
}

/** The API server's limit on the keys and values of one object's annotations. */
const MAX_ANNOTATION_BYTES = 256 * 1024;
const PLATFORM_DOMAINS = ["kubernetes.io", "k8s.io", "openshift.io", "ovn.org"];
/** Far more than the platform puts in any one annotation of a Node. */
const PLAUSIBLE_BYTES = 16 * 1024;

/** Changes only our own keys, whatever has happened to the others meanwhile. */
export function keyByKey(node: Node, plan: NodePlan): Step[] {
  const changes = (field: "labels" | "annotations"): Step[] => {
    const [before, after] = [plan.before.metadata[field], plan.after.metadata[field]];
    if (node.metadata[field] === undefined) return [{ op: "add", path: `/metadata/${field}`, value: after }];
    return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key): Step[] => {
      const path = pointerTo(field, key);
      // Removing a key that is already gone would fail.
      if (!Object.hasOwn(after, key))
        return [
          { op: "add", path, value: "" },
          { op: "remove", path },
        ];
      return before[key] === after[key] ? [] : [{ op: "add", path, value: after[key] }];
    });
  };
  return [...guardedTaints(node, plan), ...changes("labels"), ...changes("annotations")];
}

/** Replaces both maps whole, without the annotations that leave no room. Nothing written meanwhile can be in its way. */
export function wholesale(node: Node, plan: NodePlan): { steps: Step[]; dropped: string[] } {
  const { labels, annotations } = plan.after.metadata;
  const ours = new Set([ANNOTATIONS.owned, ANNOTATIONS.machine, ...plan.design.annotations.keys()]);
  const dropped = inTheWay(annotations, ours);
  const kept = Object.fromEntries(Object.entries(annotations).filter(([key]) => !dropped.has(key)));
  const steps: Step[] = [
    ...guardedTaints(node, plan),
    { op: "add", path: "/metadata/labels", value: labels },
    { op: "add", path: "/metadata/annotations", value: kept },
  ];
  return { steps, dropped: [...dropped] };
}

/** As few as make room: the largest first, and the platform's own last. */
function inTheWay(annotations: Readonly<Record<string, string>>, ours: ReadonlySet<string>): Set<string> {
  const sized = Object.entries(annotations).map(([key, value]) => {
    const bytes = Buffer.byteLength(key + value);
    const [prefix = ""] = key.split("/");
    return { key, bytes, isPlatforms: bytes < PLAUSIBLE_BYTES && PLATFORM_DOMAINS.some((d) => isWithin(prefix, d)) };
  });
  let excess = sized.reduce((sum, { bytes }) => sum + bytes, -MAX_ANNOTATION_BYTES);
  const dropped = new Set<string>();
  const others = sized.filter(({ key }) => !ours.has(key));
  for (const { key, bytes } of others.toSorted((a, b) => +a.isPlatforms - +b.isPlatforms || b.bytes - a.bytes)) {
    if (excess <= 0) break;
    dropped.add(key);
    excess -= bytes;
  }
  return dropped;
}

/** In place of the resourceVersion, it tests what the plan rests on and a kubelet cannot change. */
function guardedTaints({ metadata, spec }: Node, { after }: NodePlan): Step[] {
  const owned = metadata.annotations?.[ANNOTATIONS.owned];
  return [
    { op: "test", path: "/metadata/uid", value: metadata.uid },
    { op: "test", path: "/spec/taints", value: spec?.taints ?? null },
    ...(owned ? [{ op: "test", path: pointerTo("annotations", ANNOTATIONS.owned), value: owned } as const] : []),
    { op: "add", path: "/spec/taints", value: after.spec.taints },
  ];
}

function pointerTo(field: string, key: string): string {
  return `/metadata/${field}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}
