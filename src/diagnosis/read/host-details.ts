/** What `rollcall hosts` shows from outside the Hosts. A user who may not read a part of it gets the rest. */
import { isReady, type KubeObject } from "../../api/objects.ts";
import { NODES } from "../../api/resources.ts";
import { machineKindOf } from "../../fleet/live/machine-kind.ts";
import { trimNode } from "../../fleet/live/trim.ts";
import { ignoring } from "../../kube/api-error.ts";
import { Cache } from "../../kube/cache.ts";
import { type Kube, pathOf } from "../../kube/client.ts";
import { type ReportedHardware, reportedHardware } from "../hardware.ts";
import type { HostRow } from "../rows.ts";
import { RequestReader } from "./requests.ts";
import { tableOf } from "./table.ts";

export interface Details {
  /** Unset if there is no such Node, or it is not known. */
  readonly isReady: (nodeName: string) => boolean | undefined;
  /** By the Host's name. */
  readonly hardware: ReadonlyMap<string, ReportedHardware>;
  /** The serials that hosts with no Host have sent, by their keys. */
  readonly askingSerials: ReadonlyMap<string, string | undefined>;
  /** The caches that keep these details current, once they are run. */
  readonly followed: readonly Cache<KubeObject>[];
  /** What the user may not list, and what is missing for that. */
  readonly unread: readonly string[];
}

export interface Wanted {
  readonly readiness: "none" | "once" | "followed";
  readonly hardware: boolean;
}

/** The rows may still be on their way, so that all lists are read side by side. */
export async function readDetails(kube: Kube, rows: Promise<readonly HostRow[]>, wanted: Wanted): Promise<Details> {
  const nodes = new Cache(NODES, { trim: trimNode, mayBeRefused: true });
  const isFollowed = wanted.readiness === "followed";
  const [readiness, hardware, askingSerials] = await Promise.all([
    wanted.readiness === "once" ? readReadiness(kube) : new Map<string, boolean>(),
    wanted.hardware ? readHardware(kube) : new Map<string, ReportedHardware>(),
    rows.then((all) => readAskingSerials(kube, wanted.hardware ? all : [])),
    isFollowed && nodes.load(kube),
  ]);
  return {
    isReady: (name) => (nodes.get(name) === undefined ? readiness?.get(name) : isReady(nodes.get(name))),
    hardware: hardware ?? new Map(),
    askingSerials,
    followed: isFollowed ? [nodes] : [],
    unread: [
      ...(readiness === undefined || nodes.refused ? ["Nodes, so readiness is left out"] : []),
      ...(hardware === undefined ? ["Machines, so vendor, model and memory are left out"] : []),
    ],
  };
}

/** Whether each Node is Ready. A Node's row in a table is a hundredth of the Node. */
async function readReadiness(kube: Kube): Promise<Map<string, boolean> | undefined> {
  const rows = await tableOf(kube, NODES).catch(ignoring(403));
  return rows && new Map(rows.map((row) => [String(row["Name"]), String(row["Status"]).split(",").includes("Ready")]));
}

async function readHardware(kube: Kube): Promise<Map<string, ReportedHardware> | undefined> {
  const kind = await machineKindOf(kube);
  const list = await kube.transport
    .json<{ items: KubeObject[] | null }>({
      method: "GET",
      path: pathOf(kind, { namespace: kind.namespace }, undefined, { resourceVersion: kube.listVersion }),
      accept: "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io",
    })
    .catch(ignoring(403));
  return list && new Map(list.items?.map((machine) => [machine.metadata.name, reportedHardware(machine)]));
}

async function readAskingSerials(kube: Kube, rows: readonly HostRow[]): Promise<Map<string, string | undefined>> {
  const requests = rows.flatMap(({ host, request }) => (host === undefined && request) || []);
  const asking = await new RequestReader(kube).unadmitted(requests);
  return new Map(asking.map(({ keyFingerprint, hardware }) => [keyFingerprint, hardware.serial]));
}
