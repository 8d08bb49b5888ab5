/** What the server and the page say to each other. Nothing else about a cluster reaches the browser. */
import type { Membership } from "../../api/host.ts";
import type { HostTrouble } from "../../api/troubles.ts";
import type { Finding } from "../../diagnosis/findings.ts";
import type { HostRow } from "../../diagnosis/rows.ts";

export type State = HostRow["state"];

export interface Failure {
  readonly message: string;
  readonly problems: readonly string[];
  /** The user lacks a right, so trying again will not help. */
  readonly isForbidden: boolean;
}

/** A part of a screen that can fail to be read without taking the others along. */
export type Part<T> = { readonly value: T } | { readonly failure: Failure };

export type Link =
  | { readonly state: "connecting" | "live" }
  | {
      readonly state: "lost" | "stalled" | "loggedOut" | "forbidden" | "notInstalled";
      readonly cause: string;
      readonly since: string;
    };

export const HOST_ACTIONS = [
  "approve",
  "replace",
  "block",
  "unblock",
  "remove",
  "powerStatus",
  "powerOn",
  "powerOff",
  "powerCycle",
] as const;
export type HostAction = (typeof HOST_ACTIONS)[number];
export type Action = HostAction | "apply";

export interface Access {
  readonly user: string;
  readonly actions: readonly Action[];
  /** Whether serials, UUIDs and MAC addresses are shown. Each of them can admit a host. */
  readonly seesProofs: boolean;
}

export interface Row {
  readonly name: string;
  readonly state: State;
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
  /** Why a person should look at it, if one should. */
  readonly trouble?: Trouble | undefined;
  readonly role?: string | undefined;
  readonly nodeName?: string | undefined;
  readonly addresses: readonly string[];
  readonly serials: readonly string[];
  readonly macs: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly pool?: Membership | undefined;
  readonly hasBmc?: true | undefined;
  /** The key of the newest refused request for this name. */
  readonly askingKey?: string | undefined;
  readonly listedAt?: string | undefined;
  readonly admittedAt?: string | undefined;
  readonly joinedAt?: string | undefined;
}

/** Those that the alerts know, and two that a person who is looking wants to see as well. */
export type Trouble = HostTrouble | "NodeDown" | "HeldUp";

export interface Checkup {
  readonly at: string;
  readonly checks: readonly CheckView[];
}

export interface CheckView {
  readonly name: string;
  readonly state: "ok" | "warn" | "fail" | "skipped";
  readonly message: string;
  /** The first few. */
  readonly problems: readonly string[];
  readonly count: number;
}

export interface Concern {
  readonly severity: "danger" | "warning" | "info";
  readonly title: string;
  readonly detail: string;
  /** The first few of the hosts that it is about. */
  readonly hosts: readonly string[];
  readonly count: number;
  /** Where to go on. */
  readonly screen?: "asking" | "pools" | "racks" | undefined;
  readonly reason?: string | undefined;
}

export interface Claimant {
  readonly standing: "pinned" | "listed" | "asking" | "silent";
  readonly keyFingerprint?: string | undefined;
  readonly nodeName?: string | undefined;
  readonly address?: string | undefined;
  readonly serial?: string | undefined;
  readonly uuid?: string | undefined;
  readonly macs: readonly string[];
  readonly tpm?: string | undefined;
  /** The user may not open its request, so its hardware is unknown. */
  readonly isUnopened?: boolean | undefined;
  readonly since?: string | undefined;
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
}

/** Everybody who has, or asks for, one name. */
export interface Claim {
  readonly name: string;
  readonly claimants: readonly Claimant[];
  readonly leftOut: number;
}

export interface PoolView {
  readonly name: string;
  /** Unset until the controller has looked at the pool. */
  readonly isReady: boolean | undefined;
  readonly problems: readonly { readonly reason: string; readonly message: string; readonly remedy?: string }[];
  readonly isPaused: boolean;
  readonly failoverAfter: string;
  readonly roles: readonly RoleView[];
  /** Newest first. */
  readonly moves: Part<readonly Entry[]>;
}

export interface RoleView {
  readonly name: string;
  readonly groups: readonly {
    readonly state: Membership["state"];
    readonly wanted: number;
    readonly members: readonly MemberView[];
  }[];
}

export interface MemberView {
  readonly host: string;
  readonly downSince?: string | undefined;
  /** How far its fencing has come. */
  readonly fence?: string | undefined;
}

/** Something that happened. */
export interface Entry {
  readonly at: string;
  readonly what: string;
  readonly message: string;
  readonly by?: string | undefined;
}

/** All that the page follows, apart from the rows. A part that has not been read yet is absent. */
export interface Sections {
  readonly cluster: { readonly context: string; readonly server: string };
  readonly link: Link;
  readonly access?: Access | undefined;
  readonly concerns: readonly Concern[];
  readonly checkup?: Part<Checkup> | undefined;
  readonly claims?: Part<readonly Claim[]> | undefined;
  readonly pools?: Part<readonly PoolView[]> | undefined;
  /** The kinds that the user may not read, and whose absence the page would otherwise pass off as calm. */
  readonly unseen: readonly string[];
}

/** One line of the live feed. The first has everything, and each later one what has changed. */
export interface Update {
  readonly now: string;
  /** `null` takes a section away. */
  readonly sections: { readonly [Name in keyof Sections]?: Sections[Name] | null };
  readonly rows: readonly Row[];
  /** The names of all rows in order, whenever one has come or gone. `null` while the fleet is unknown. */
  readonly names?: readonly string[] | null;
}

export interface Fact {
  readonly name: string;
  readonly value: string;
  readonly form?: "code" | "time";
}

export interface Origin {
  readonly kind: "label" | "taint";
  readonly text: string;
  readonly source: string;
}

export interface HostDetail {
  readonly name: string;
  readonly steps: Part<readonly Finding[]>;
  readonly identity: readonly Fact[];
  readonly hardware: readonly Fact[];
  readonly addresses: readonly Fact[];
  readonly certificates: readonly Fact[];
  readonly bmc: readonly Fact[];
  readonly origins: Part<readonly Origin[]>;
  readonly history: Part<readonly Entry[]>;
}

export interface Wishes {
  readonly fingerprint?: string | undefined;
  readonly keepNode?: boolean | undefined;
  readonly serial?: string | undefined;
  readonly force?: boolean | undefined;
  readonly keepRunning?: boolean | undefined;
  readonly drain?: boolean | undefined;
  readonly powerOff?: boolean | undefined;
}

export interface PlanView {
  /** Unset if there is nothing to carry out. */
  readonly id: string | undefined;
  readonly lines: readonly string[];
  readonly warnings: readonly string[];
  /** Whether the command would carry it out without asking. */
  readonly isRoutine?: boolean | undefined;
}

export interface Report {
  readonly lines: readonly string[];
  readonly failures: readonly string[];
}
