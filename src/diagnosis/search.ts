/** Finding a host by what is on its chassis, its console or a switch port. */
import { parseSerial } from "../api/hardware.ts";
import { canonicalMatch, type Host } from "../api/host.ts";
import { listedAddresses } from "../host/claims.ts";
import { recordedPin } from "../host/pin.ts";
import { expectedMatch, identityOf } from "../host/proofs.ts";
import { approvalOf, stateOf } from "../host/state.ts";
import { parseAddress } from "../net/address.ts";
import { parseMac } from "../net/mac.ts";
import type { Asking } from "../registration/admission/asking.ts";

type Marks = Readonly<Record<"serial" | "address" | "MAC" | "fingerprint", readonly (string | undefined)[]>>;

export interface Hit {
  readonly name: string;
  readonly by: keyof Marks;
}

export function hostsWith(text: string, hosts: readonly Host[]): Hit[] {
  return hitsAmong(
    text,
    hosts.map((host) => [host.metadata.name, marksOfHost(host)]),
  );
}

export function askingWith(text: string, asking: readonly Asking[]): Hit[] {
  return hitsAmong(
    text,
    asking.map(({ nodeName, hardware, address, keyFingerprint }) => [
      nodeName,
      { serial: [hardware.serial], address: [address], MAC: hardware.macs, fingerprint: [keyFingerprint] },
    ]),
  );
}

function marksOfHost(host: Host): Marks {
  const { spec, status } = host;
  const matches = [canonicalMatch(spec?.match), identityOf({ host }), expectedMatch({ host })];
  return {
    serial: matches.map(({ serial }) => serial),
    address: [...(status?.addresses ?? []), ...listedAddresses(host)],
    MAC: [...matches.map(({ mac }) => mac), ...(status?.macs ?? [])],
    fingerprint: [
      recordedPin(host)?.keyFingerprint,
      spec?.match?.keyFingerprint,
      approvalOf(stateOf({ host }))?.keyFingerprint,
    ],
  };
}

function hitsAmong(text: string, candidates: readonly (readonly [string, Marks])[]): Hit[] {
  const readings = [
    ["serial", parseSerial(text)],
    ["address", parseAddress(text)],
    ["MAC", parseMac(text)],
    ["fingerprint", text.trim().replace(/^(SHA256:)?/i, "SHA256:")],
  ] as const;
  const hits = candidates.flatMap(([name, marks]) => {
    const [by] = readings.find(([kind, value]) => value !== undefined && marks[kind].includes(value)) ?? [];
    return by === undefined ? [] : [[name, { name, by }] as const];
  });
  return [...new Map(hits).values()];
}
