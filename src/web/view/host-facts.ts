/** What a host's screen lists about it, besides the steps of `explain`. */
import * as v from "valibot";
import type { HistoryEntry } from "../../api/history.ts";
import { ANNOTATIONS } from "../../api/names.ts";
import { isReady, type Machine, type Node } from "../../api/objects.ts";
import type { Fleet } from "../../fleet/fleet.ts";
import { contestedBy } from "../../host/contest.ts";
import { expectedMatch, identityOf, proofsIn } from "../../host/proofs.ts";
import { approvalOf, type HostRecords, knownPin, openReplacement, pinOf, stateOf } from "../../host/state.ts";
import type { Asking } from "../../registration/admission/asking.ts";
import { designFor } from "../../registration/node/node-plan.ts";
import type { Entry, Fact, HostDetail, Origin } from "./model.ts";

export interface Subject extends HostRecords {
  readonly asking: readonly Asking[];
}

type Facts = Pick<HostDetail, "identity" | "hardware" | "addresses" | "certificates" | "bmc">;

export function factsOf(subject: Subject, seesProofs: boolean): Facts {
  const { host, machine, node, asking } = subject;
  const { status } = host ?? {};
  const addresses =
    machine?.status?.addresses ?? status?.addresses?.map((address) => ({ type: "InternalIP", address }));
  return {
    identity: identity(subject),
    hardware: [...(seesProofs ? identifiers(subject) : []), ...summary(machine)],
    addresses: [
      ...(addresses ?? []).flatMap(({ type, address }) => fact(type, address, "code")),
      ...fact("Claimed address", addresses?.length ? undefined : asking[0]?.address, "code"),
      ...fact("Listed addresses", host?.spec?.addresses?.join(" "), "code"),
      ...fact("MTU", status?.mtu),
      ...fact("Node", node && `${node.metadata.name}, ${isReady(node) ? "Ready" : "not Ready"}`),
    ],
    bmc: [
      ...fact("BMC", host?.spec?.bmc?.address, "code"),
      ...fact("Its certificate", host?.spec?.bmc && (host.spec.bmc.certificateFingerprint ?? "Not pinned yet"), "code"),
    ],
    certificates: [
      ...fact("Client certificate ends", status?.clientCertificateExpiresAt, "time"),
      ...fact("Serving certificate ends", status?.servingCertificateExpiresAt, "time"),
    ],
  };
}

function fact(name: string, value: string | number | undefined, form?: Fact["form"]): Fact[] {
  return value === undefined || value === "" ? [] : [{ name, value: String(value), form }];
}

function identity(subject: Subject): Fact[] {
  const state = stateOf(subject);
  const [pin, approval, replacement] = [knownPin(state), approvalOf(state), openReplacement(state)];
  return [
    ...fact("Pinned key", pin?.keyFingerprint, "code"),
    ...fact("Asking key", pin ? undefined : subject.asking[0]?.keyFingerprint, "code"),
    ...fact("Pinned TPM", pin?.tpm, "code"),
    ...fact("Contested by", contestedBy(state), "code"),
    ...fact("Admitted by", pin?.admittedBy),
    ...fact("Admitted", pin?.admittedAt, "time"),
    ...fact("Proofs in the Host", subject.host && (proofsIn(expectedMatch(subject)).join(", ") || "None")),
    ...fact("Approved by", approval?.by),
    ...fact("Replacement ends", replacement?.expiresAt, "time"),
    ...fact("Last check-in", subject.host?.status?.lastCheckIn, "time"),
  ];
}

function identifiers(subject: Subject): Fact[] {
  const [shown, expected] = [identityOf(subject), expectedMatch(subject)];
  const claimed = subject.host === undefined ? subject.asking[0]?.hardware : undefined;
  const macs = claimed?.macs ?? macsOf(subject);
  const both = (name: string, seen: string | undefined, listed: string | undefined) => [
    ...fact(name, seen, "code"),
    ...fact(`${name} (listed)`, listed === seen ? undefined : listed, "code"),
  ];
  return [
    ...both("Serial", shown.serial ?? claimed?.serial, expected.serial),
    ...both("UUID", shown.uuid ?? claimed?.uuid, expected.uuid),
    ...both("MAC", macs.join(" "), macs.includes(expected.mac ?? "") ? undefined : expected.mac),
  ];
}

/** Those that the pinned key presented at its last check-in. */
export function macsOf(records: HostRecords): string[] {
  const { mac } = identityOf(records);
  return (pinOf(stateOf(records)) && records.host?.status?.macs) ?? (mac === undefined ? [] : [mac]);
}

const Summary = v.pipe(
  v.string(),
  v.parseJson(),
  v.partial(
    v.object({
      vendor: v.string(),
      model: v.string(),
      cpu: v.string(),
      threads: v.number(),
      memoryBytes: v.number(),
      disks: v.array(v.object({ type: v.string(), bytes: v.number(), count: v.number() })),
    }),
  ),
);

/** The host writes this annotation itself, so it may hold anything. */
function summary(machine: Machine | undefined): Fact[] {
  const parsed = v.safeParse(Summary, machine?.metadata.annotations?.[ANNOTATIONS.inventory]);
  if (!parsed.success) return [];
  const { vendor, model, cpu, threads, memoryBytes, disks = [] } = parsed.output;
  const size = (bytes: number) => (bytes < 1e12 ? `${Math.round(bytes / 1e9)} GB` : `${(bytes / 1e12).toFixed(1)} TB`);
  return [
    ...fact("Model", [vendor, model].filter(Boolean).join(" ")),
    ...fact("Processor", [cpu, threads && `${threads} threads`].filter(Boolean).join(", ")),
    ...fact("Memory", memoryBytes && `${Number((memoryBytes / 2 ** 30).toFixed(1))} GiB`),
    ...fact("Disks", disks.map(({ type, bytes, count }) => `${count} × ${size(bytes)} ${type}`).join(", ")),
  ];
}

export function originsOf(node: Node | undefined, machine: Machine | undefined, fleet: Fleet): Origin[] {
  if (node === undefined || machine === undefined) return [];
  const { labels, taints } = designFor(node, machine, fleet);
  return [
    ...[...labels].map(([key, { value, source }]): Origin => {
      return { kind: "label", text: value ? `${key}=${value}` : key, source: source.name };
    }),
    ...[...taints.values()].map(({ value: { key, value, effect }, source }): Origin => {
      return { kind: "taint", text: `${key}${value ? `=${value}` : ""}:${effect}`, source: source.name };
    }),
  ];
}

export function entryOf({ spec: { at, action, detail, user, restoredBy } }: HistoryEntry): Entry {
  return { at, what: action, message: detail, by: restoredBy ? `${user} (restored by ${restoredBy})` : user };
}
