/** Hosts as a backup, in either form that an inventory takes. */
import type { Host } from "../api/host.ts";
import { API_VERSION, LABELS } from "../api/names.ts";
import { recordedPin } from "../host/pin.ts";
import { writeCsv } from "./csv.ts";
import { ownAnnotations } from "./fields.ts";
import { decisionsOf, unlessEmpty } from "./state.ts";

export function hostList(items: readonly Host[]): object {
  return { apiVersion: "v1", kind: "List", items };
}

/** The Host without what the cluster derives again by itself. */
export function backupOf(host: Host): Host {
  const { name, labels, annotations } = host.metadata;
  const metadata = { name, labels, annotations: ownAnnotations(annotations) };
  return { apiVersion: API_VERSION, kind: "Host", metadata, spec: host.spec, status: recordedPin(host) };
}

export function csvBackup(hosts: readonly Host[]): string {
  return writeCsv(
    hosts.map((host) => {
      const { metadata, spec = {} } = host;
      const { [LABELS.rack]: rack, [LABELS.chassis]: chassis, ...hostLabels } = metadata.labels ?? {};
      return {
        name: metadata.name,
        ...spec.match,
        role: spec.role,
        rack,
        chassis,
        labels: pairs(spec.nodeLabels),
        taints: spec.taints?.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`).join(","),
        hostLabels: pairs(hostLabels),
        hostAnnotations: json(ownAnnotations(metadata.annotations)),
        rollcallState: json(decisionsOf(host)),
      };
    }),
  );
}

function pairs(labels: Record<string, string> = {}): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}

/** It holds serials that hosts reported. With no ";" in it, no spreadsheet can start a new cell inside one. */
function json(value: object | undefined): string | undefined {
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return unlessEmpty(value) && JSON.stringify(value).replace(/[^ -~]|;/g, escape);
}
