import type { ClusterAddress } from "../api/claims.ts";
import {
  type CertificateMode,
  DEFAULT_ADMIT_BY,
  DEFAULT_HISTORY_LIMIT,
  type RejoinMode,
  type RollcallConfig,
  type TpmMode,
} from "../api/config.ts";
import type { Proof } from "../api/host.ts";
import type { ClusterNetwork, Infrastructure } from "../api/objects.ts";
import { pendingPacks } from "../api/packed-hosts.ts";
import { quote } from "../api/refusal.ts";
import { type Network, parseNetwork } from "../net/network.ts";

/** RollcallConfig, parsed, with its defaults and with what OpenShift's own objects add. */
export interface Policy {
  readonly machineNetworks: readonly Network[];
  readonly reservedNetworks: readonly Network[];
  readonly externalIPNetworks: readonly Network[];
  readonly domains: readonly string[];
  readonly admitBy: readonly Proof[];
  readonly tpm: TpmMode;
  readonly tpmRoots: string | undefined;
  readonly rejoin: RejoinMode;
  readonly certificates: CertificateMode;
  readonly nodeLabels: Readonly<Record<"controlPlane" | "worker", Readonly<Record<string, string>>>>;
  readonly controlPlaneSize: number;
  readonly lockNodes: boolean;
  readonly historyLimit: number;
  /** The domain under which the API and ingress names lie, where the cluster says. */
  readonly clusterDomain: string | undefined;
  /** What those names resolve to. Unset until the controller has tried to look them up. */
  readonly clusterAddresses: readonly ClusterAddress[] | undefined;
  /** False while the cluster has no RollcallConfig. Then nobody is let in or adopted, and no Node loses anything. */
  readonly exists: boolean;
  /** Set if the RollcallConfig is missing or a network in it cannot be read. No new claim passes meanwhile. */
  readonly problem: string | undefined;
}

const TOPOLOGY_SIZES: Readonly<Record<string, number>> = { External: 0, SingleReplica: 1, DualReplica: 2 };

export function policyFrom(stored?: RollcallConfig, infrastructure?: Infrastructure, network?: ClusterNetwork): Policy {
  // A listed host that came before its Host did would be adopted as an unlisted one.
  const config = pendingPacks(stored).length > 0 ? undefined : stored;
  const spec = config?.spec ?? {};
  let problem = config ? undefined : stored ? "the inventory is still being unpacked" : "there is no RollcallConfig";
  const networks = (field: string, texts: readonly string[] = []) =>
    texts.flatMap((text) => {
      const parsed = parseNetwork(text);
      if (parsed === undefined) problem ??= `RollcallConfig's ${field} holds ${quote(text)}, which is not a network`;
      return parsed ?? [];
    });
  const pods = network?.spec?.clusterNetwork?.map(({ cidr }) => cidr ?? "") ?? [];
  const clusterRanges = [...pods, ...(network?.spec?.serviceNetwork ?? [])].flatMap((cidr) => parseNetwork(cidr) ?? []);
  const clusterDomain = /^https:\/\/api\.([^:/]+)/.exec(infrastructure?.status?.apiServerURL ?? "")?.[1];
  const lookup = stored?.status?.lookup;
  const parsed = {
    machineNetworks: networks("machineNetworks", spec.machineNetworks),
    reservedNetworks: [...networks("reservedNetworks", spec.reservedNetworks), ...clusterRanges],
    externalIPNetworks: networks("externalIPNetworks", spec.externalIPNetworks),
  };
  return {
    ...parsed,
    exists: config !== undefined,
    problem,
    domains: spec.domains ?? [],
    // Deleting a strict config must not let in what it kept out.
    admitBy: config === undefined ? [] : (spec.admitBy ?? DEFAULT_ADMIT_BY),
    tpm: spec.tpm ?? "Pin",
    tpmRoots: spec.tpmRoots,
    rejoin: spec.rejoin ?? "Manual",
    certificates: spec.certificates ?? "Rollcall",
    nodeLabels: { controlPlane: spec.nodeLabels?.controlPlane ?? {}, worker: spec.nodeLabels?.worker ?? {} },
    controlPlaneSize: spec.controlPlaneSize ?? TOPOLOGY_SIZES[infrastructure?.status?.controlPlaneTopology ?? ""] ?? 3,
    lockNodes: spec.lockNodes ?? false,
    historyLimit: spec.historyLimit ?? DEFAULT_HISTORY_LIMIT,
    clusterDomain,
    clusterAddresses: lookup?.domain === clusterDomain || !clusterDomain ? (lookup?.addresses ?? []) : undefined,
  };
}
