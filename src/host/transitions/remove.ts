import type { KubeObject } from "../../api/objects.ts";
import { nameToCutOff } from "../cut-off.ts";
import { publicSerialOf } from "../public-serial.ts";
import { dated, retirementsOf } from "../retirement.ts";
import type { Target } from "../state.ts";
import { storedOnHost, storedOnMachine } from "../stored.ts";
import {
  type Author,
  checkNotMetal3,
  checkNotReady,
  credentialsOf,
  cutOffSteps,
  decide,
  entryBy,
  etcdNotes,
  nothingToDo,
  record,
  retiringDetail,
  retiringSteps,
  type Transition,
  type Write,
} from "./transition.ts";

/** The Machine API's controller would take this off, and it does not run on the platforms where Machines are ours. */
const MACHINE_FINALIZER = "machine.machine.openshift.io";

export function planRemoval(target: Target, request: Author & { readonly force?: boolean | undefined }): Transition {
  const { name, host, machine, node } = target;
  if ((host ?? machine ?? node) === undefined) {
    return nothingToDo(`${name} has only asked to join, and there is nothing to remove.`);
  }
  const refusal = checkNotMetal3(target, request.force) ?? checkNotReady(target, request.force);
  if (refusal !== undefined) return refusal;

  const credentials = credentialsOf(target);
  const nodeName = nameToCutOff(target);
  const entry = entryBy(request, "Removed", {
    ...credentials,
    ...publicSerialOf(target),
    nodeName,
    nodeUID: node?.metadata.uid,
  });
  const retirements = [...storedOnHost(host), ...storedOnMachine(machine), ...retirementsOf(name, entry)];
  // The Host goes last, so that a run which was cut short can be repeated.
  const deletions = [deletionOf("Node", node), deletionOf("Machine", machine), deletionOf("Host", host)].filter(
    (write) => write !== undefined,
  );
  return {
    ok: true,
    writes: [
      // The block and the retired key keep the controller from making the Machine again.
      ...(host === undefined ? [] : [decide(target, { blocked: true }, entry)]),
      ...retirements.map((each) => ({ do: "retire", retirement: dated(each, request.now) }) as const),
      record(target, "Removed", retiringDetail(entry)),
      ...deletions,
    ],
    steps: [
      ...deletions.map(({ kind, object }) => `delete ${kind} ${object.metadata.name}`),
      ...retiringSteps(entry),
      ...(nodeName === undefined ? [] : [...cutOffSteps(nodeName), `never adopt a node named ${nodeName} again`]),
    ],
    notes: nodeName === undefined ? [] : etcdNotes(target),
  };
}

type Deletion = Extract<Write, { do: "delete" }>;

export function deletionOf(kind: Deletion["kind"], object: KubeObject | undefined): Deletion | undefined {
  const finalizers = object?.metadata.finalizers ?? [];
  const kept = finalizers.filter((finalizer) => finalizer !== MACHINE_FINALIZER);
  return object && { do: "delete", kind, object, ...(kept.length < finalizers.length && { finalizers: kept }) };
}
