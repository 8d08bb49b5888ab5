/** Making the writes that a transition returns. */
import { randomUUID } from "node:crypto";
import { type Host, HOSTS, type HostSpec } from "../api/host.ts";
import type { MachineKind } from "../api/machine-kind.ts";
import type { KubeObject } from "../api/objects.ts";
import { NODES, type Resource } from "../api/resources.ts";
import { RETIREMENTS } from "../api/retirement.ts";
import { type Deed, recordHistory } from "../history/record.ts";
import type { Decision, Write } from "../host/transitions/transition.ts";
import { ignoring, isOutage } from "../kube/api-error.ts";
import type { Kube } from "../kube/client.ts";
import { mergePatch } from "../kube/merge-patch.ts";
import { retryInOutage } from "../kube/retry.ts";
import type { Operation } from "./operation.ts";

export async function makeWrite(kube: Kube, machines: MachineKind, write: Write, operation: Operation): Promise<void> {
  switch (write.do) {
    case "decide":
      return decide(kube, write);
    case "power":
      if (operation.switchPower === undefined) throw new Error(`${operation.verb} cannot reach a BMC`);
      return operation.switchPower(kube, write);
    case "record":
      return record(kube, write.deed);
    case "create": {
      const namespace = write.kind === "Machine" ? machines.namespace : undefined;
      const object = { ...write.object, metadata: { ...write.object.metadata, namespace } };
      await kube.create(resourceFor(write.kind, machines), object);
      return;
    }
    case "amend": {
      const { name, spec, status } = write;
      await kube.patch(HOSTS, { name }, { spec, status }, { subresource: status && "status" });
      return;
    }
    case "retire":
      await kube.create(RETIREMENTS, write.retirement).catch(ignoring(409));
      return;
    case "delete": {
      const resource = resourceFor(write.kind, machines);
      const { name, namespace, uid } = write.object.metadata;
      if (write.finalizers !== undefined) {
        const patch = { metadata: { uid, finalizers: write.finalizers } };
        await kube.patch(resource, { name, namespace }, patch).catch(ignoring(404));
      }
      await kube.delete(resource, { name, namespace, uid });
    }
  }
}

/** The command must get as far as the history, since a second run may find nothing left to do and record nothing. */
async function decide(kube: Kube, decision: Decision): Promise<void> {
  try {
    await writeDecision(kube, decision);
  } catch (error) {
    if (!isOutage(error)) throw error;
    // It may be only the answer that was lost.
    const live = await retryInOutage(() => kube.get(HOSTS, decision.host.metadata));
    if (live === undefined || specPatch(live, decision.spec) !== undefined) throw error;
  }
}

async function record(kube: Kube, deed: Deed): Promise<void> {
  const once = deed.once ?? randomUUID();
  try {
    await retryInOutage(() => recordHistory(kube, { ...deed, once }));
  } catch (cause) {
    throw new Error(`cannot add "${deed.action}" to the history of ${deed.host}`, { cause });
  }
}

export async function writeDecision(kube: Kube, { host, spec }: Decision): Promise<Host> {
  if (host.metadata.uid === undefined) return kube.create(HOSTS, { ...host, spec });
  const patch = specPatch(host, spec);
  return patch === undefined ? host : kube.patch(HOSTS, host.metadata, { spec: patch });
}

function specPatch(host: Host, spec: HostSpec): object | undefined {
  // The round trip drops undefined fields, which a merge patch would otherwise see as changes.
  return mergePatch(host.spec, JSON.parse(JSON.stringify(spec)) as HostSpec);
}

export function resourceFor(
  kind: Extract<Write, { do: "delete" }>["kind"],
  machines: MachineKind,
): Resource<KubeObject> {
  return { Node: NODES, Machine: machines, Host: HOSTS, Retirement: RETIREMENTS }[kind];
}
