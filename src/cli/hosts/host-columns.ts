/** The columns of `rollcall hosts`. */
import { LABELS } from "../../api/names.ts";
import { memoryGiB, type ReportedHardware } from "../../diagnosis/hardware.ts";
import type { Details } from "../../diagnosis/read/host-details.ts";
import type { HostRow } from "../../diagnosis/rows.ts";
import { recordedPin } from "../../host/pin.ts";
import { expectedMatch, identityOf } from "../../host/proofs.ts";
import { formatDuration } from "../../runtime/duration.ts";

type Columns = Readonly<Record<string, (row: HostRow, details: Details) => string | undefined>>;

const COLUMNS: Columns = {
  NAME: ({ name }) => name,
  STATE: ({ state }) => state,
  ROLE: ({ host }) => host?.spec?.role,
  NODE: ({ host }) => host?.status?.nodeName,
  ADDRESSES: ({ host, request }) => host?.status?.addresses?.join(",") ?? request?.status?.address,
  ADMITTED: ({ host }) => recordedPin(host)?.admittedBy.replace("Adoption", "Adopted"),
  REASON: ({ reason }) => reason,
  READY: readiness,
};

const POOL_COLUMN: Columns = {
  POOL: ({ host }) => {
    const pool = host?.status?.pool;
    return pool && `${pool.name}/${pool.role}/${pool.state}`;
  },
};

const MANAGER_COLUMN: Columns = { "MANAGED-BY": ({ host }) => host?.status?.managedBy };

const WIDE_COLUMNS: Columns = {
  RACK: ({ host }) => host?.metadata.labels?.[LABELS.rack],
  SERIAL: serialOf,
  VENDOR: (row, details) => hardwareOf(row, details).vendor,
  MODEL: (row, details) => hardwareOf(row, details).model,
  "CHECK-IN": ({ host }) =>
    host?.status?.lastCheckIn && formatDuration(Date.now() - Date.parse(host.status.lastCheckIn)),
  "PROVED-BY": ({ host }) => {
    const pin = recordedPin(host);
    return pin && (pin.tpm === undefined ? "Key" : "Key+TPM");
  },
  KEY: ({ host, request }) => recordedPin(host)?.keyFingerprint ?? request?.status?.keyFingerprint,
  MESSAGE: ({ message }) => message,
};

/** The headings that an inventory also has mean the same there. */
export const ASSET_COLUMNS: Columns = {
  name: ({ name }) => name,
  serial: serialOf,
  uuid: ({ host }) => identityOf({ host }).uuid ?? expectedMatch({ host }).uuid,
  vendor: (row, details) => hardwareOf(row, details).vendor,
  model: (row, details) => hardwareOf(row, details).model,
  memoryGiB: (row, details) => memoryGiB(hardwareOf(row, details)),
  rack: ({ host }) => host?.metadata.labels?.[LABELS.rack],
  chassis: ({ host }) => host?.metadata.labels?.[LABELS.chassis],
  role: ({ host }) => host?.spec?.role,
  state: ({ state }) => state,
  ready: readiness,
  nodeAddresses: ({ host, request }) => host?.status?.addresses?.join(" ") ?? request?.status?.address,
  reportedMACs: ({ host }) => host?.status?.macs?.join(" "),
  admittedAt: ({ host }) => recordedPin(host)?.admittedAt,
  lastCheckIn: ({ host }) => host?.status?.lastCheckIn,
};

export function columnsFor(rows: readonly HostRow[], isWide: boolean): Columns {
  return {
    ...COLUMNS,
    ...(rows.some(({ host }) => host?.status?.managedBy !== undefined) && MANAGER_COLUMN),
    ...(rows.some(({ host }) => host?.status?.pool !== undefined) && POOL_COLUMN),
    ...(isWide && WIDE_COLUMNS),
  };
}

function readiness({ name, host }: HostRow, { isReady }: Details): string | undefined {
  const nodeName = host === undefined ? name : host.status?.nodeName;
  const ready = nodeName === undefined ? undefined : isReady(nodeName);
  return ready === undefined ? undefined : ready ? "Ready" : "NotReady";
}

/** The one that the host presented, or until it has, the one that is expected. */
function serialOf({ host, request }: HostRow, { askingSerials }: Details): string | undefined {
  if (host === undefined) return askingSerials.get(request?.status?.keyFingerprint ?? "");
  return identityOf({ host }).serial ?? expectedMatch({ host }).serial;
}

function hardwareOf({ name, host }: HostRow, { hardware }: Details): ReportedHardware {
  return (host && hardware.get(name)) ?? {};
}
