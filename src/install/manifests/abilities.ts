/** What each version of the platform lets Rollcall install. */
import { InputError } from "../../api/input-error.ts";

export interface Release {
  readonly product: "OpenShift" | "Kubernetes";
  readonly version: string;
}

export interface Abilities {
  /** ValidatingAdmissionPolicy exists, without which hosts are given no right. */
  readonly agents: boolean;
  /** Pods can meet Pod Security "restricted". OpenShift 4.10 refuses the seccomp profile that this takes. */
  readonly restrictedPods: boolean;
}

export const ALL_ABILITIES: Abilities = { agents: true, restrictedPods: true };

const FIRST_VERSIONS = {
  OpenShift: { controller: "4.10", restrictedPods: "4.11", agents: "4.17" },
  Kubernetes: { controller: "1.24", restrictedPods: "1.24", agents: "1.30" },
} as const;

export function abilitiesOf({ product, version }: Release): Abilities {
  const first = FIRST_VERSIONS[product];
  const rank = rankOf(version);
  if (!(rank >= rankOf(first.controller))) {
    throw new InputError(`${product} ${version} is not supported: Rollcall needs ${first.controller} or later`);
  }
  return { agents: rank >= rankOf(first.agents), restrictedPods: rank >= rankOf(first.restrictedPods) };
}

export function whyNoAgents({ product, version }: Release): string {
  return `${product} ${version} has no ValidatingAdmissionPolicy: the agent needs ${FIRST_VERSIONS[product].agents} or later`;
}

/** NaN for text that is no version. */
function rankOf(version: string): number {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  return Number(major) * 1000 + Number(minor);
}

/** Before OpenShift 4.20, a pool whose OS image is built in the cluster reboots for any change of its config. */
export function rebootsLayeredPools({ product, version }: Release): boolean {
  return product === "OpenShift" && rankOf(version) < rankOf("4.20");
}
