import type { ConfigSpec } from "../../api/config.ts";
import type { MachineKind } from "../../api/machine-kind.ts";
import type { Release } from "../manifests/abilities.ts";
import type { Manifest } from "../manifests/manifest.ts";
import type { Prometheus } from "../manifests/monitoring.ts";
import type { PolicyFlags } from "../site/cluster-networks.ts";
import type { Mirror } from "../site/images.ts";

/** What an install is planned from: what the cluster has, and what the operator asked for. */
export interface Survey {
  readonly release: Release;
  readonly machines: MachineKind;
  readonly installed: readonly Manifest[];
  /** The spec of the operator's RollcallConfig, if there is one. */
  readonly config: ConfigSpec | undefined;
  readonly networks: { readonly config: unknown; readonly operator: unknown };
  readonly mirrors: readonly Mirror[];
  /** `Image/cluster`. */
  readonly imageConfig: unknown;
  /** Prometheus's kinds exist. */
  readonly hasMonitoring: boolean;
  /** The ConfigMap `cluster-monitoring-config` sets `enableUserWorkload`. */
  readonly monitorsUserWorkloads: boolean;
  /** The controller has yet to create the Hosts that day 1 brought packed. */
  readonly isUnpacking: boolean;
  /** The names of the HostPools that exist. */
  readonly hostPools?: readonly string[];
}

export interface Wishes extends PolicyFlags {
  readonly namespace?: string;
  readonly image?: string;
  readonly ignoreMirrors?: boolean;
  readonly nodePath?: string;
  /** The pools that get the agent. */
  readonly agent?: readonly string[];
  readonly observeOnly?: boolean;
  readonly hostPools?: boolean;
  readonly powerFencing?: boolean;
  readonly monitoring?: Prometheus | false;
}
