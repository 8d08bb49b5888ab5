import * as v from "valibot";
import { DNS_NAME, MAX_DNS_NAME_LENGTH } from "../net/dns-name.ts";
import { ClusterLookup } from "./claims.ts";
import { type Definition, described, Labels, openApi } from "./fields.ts";
import { type Proof, PROOFS } from "./host.ts";
import { API_VERSION, CONFIG_NAME } from "./names.ts";
import type { KubeObject } from "./objects.ts";
import { clusterScoped } from "./resources.ts";

export const CONFIGS = clusterScoped<RollcallConfig>(API_VERSION, "RollcallConfig");

/** PXE broadcasts a host's UUID and MAC, so those admit only where the operator adds them. */
export const DEFAULT_ADMIT_BY: readonly Proof[] = ["Secret", "Key", "TPM", "Serial"];

export const DEFAULT_HISTORY_LIMIT = 50_000;

export const CERTIFICATE_MODES = ["Rollcall", "MachineApprover"] as const;
export type CertificateMode = (typeof CERTIFICATE_MODES)[number];

export const TPM_MODES = ["Pin", "Require", "Ignore"] as const;
export type TpmMode = (typeof TPM_MODES)[number];

export const REJOIN_MODES = ["Manual", "SameTPM"] as const;
export type RejoinMode = (typeof REJOIN_MODES)[number];

const Networks = v.pipe(v.array(v.pipe(v.string(), openApi({ format: "cidr" }))), v.maxLength(1024));

const NetworksOrAddresses = v.pipe(
  v.array(v.pipe(v.string(), openApi({ anyOf: [{ format: "cidr" }, { format: "ipv4" }, { format: "ipv6" }] }))),
  v.maxLength(1024),
);

export const ConfigSpec = v.partial(
  v.object({
    machineNetworks: described("When set, every InternalIP must lie in one of these.", Networks),
    reservedNetworks: described(
      "Networks and addresses that no host may claim: VIPs, and the pod, service and OVN ranges.",
      NetworksOrAddresses,
    ),
    externalIPNetworks: described("An ExternalIP is denied unless it lies in one of these.", Networks),
    domains: described(
      "When set, every name with a dot must lie under one of these.",
      v.pipe(v.array(v.pipe(v.string(), v.maxLength(MAX_DNS_NAME_LENGTH), v.regex(DNS_NAME))), v.maxLength(256)),
    ),
    admitBy: described(
      `The proofs that admit a listed host. Default: ${DEFAULT_ADMIT_BY.join(", ")}.`,
      v.array(v.picklist(PROOFS)),
    ),
    tpm: described(
      "Pin: a host that has proved a TPM must prove it from then on. Require: every host must. Default: Pin.",
      v.picklist(TPM_MODES),
    ),
    tpmRoots: described(
      "Root and intermediate certificates, in PEM. When set, a TPM that they do not certify is refused.",
      v.pipe(v.string(), v.minLength(1), v.maxLength(256 * 1024)),
    ),
    rejoin: described(
      "SameTPM lets a reimaged worker that proves its pinned TPM take its name back with no command. Default: Manual.",
      v.picklist(REJOIN_MODES),
    ),
    certificates: described(
      "Who approves kubelet's certificates. MachineApprover does not bind them to the host. Default: Rollcall.",
      v.picklist(CERTIFICATE_MODES),
    ),
    controlPlaneSize: described(
      "How many control-plane Nodes there are. Unlisted ones are adopted only up to this number. Default: by the cluster's topology.",
      v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(9)),
    ),
    lockNodes: described(
      "Only a node whose name a Host, a Machine or a Node has may write anything. Default: false.",
      v.boolean(),
    ),
    historyLimit: described(
      `How many entries the history keeps. Default: ${DEFAULT_HISTORY_LIMIT}.`,
      v.pipe(v.number(), v.integer(), v.minValue(10), v.maxValue(200_000)),
    ),
    nodeLabels: described(
      "Labels for every linked Node: one set or the other.",
      v.partial(
        v.object({
          controlPlane: described("For control-plane nodes.", Labels),
          worker: described("For all other nodes.", Labels),
        }),
      ),
    ),
  }),
);
export type ConfigSpec = v.InferOutput<typeof ConfigSpec>;

const ConfigStatus = v.object({
  lookup: v.optional(described("What the cluster's API and ingress names resolve to.", ClusterLookup)),
});

export interface RollcallConfig extends KubeObject {
  spec?: ConfigSpec;
  status?: v.InferOutput<typeof ConfigStatus>;
}

export const CONFIG_DEFINITION: Definition = {
  resource: CONFIGS,
  description: "Rollcall's policy. Changes apply at once and reboot nothing.",
  spec: ConfigSpec,
  status: ConfigStatus,
  rules: [{ rule: `self.metadata.name == '${CONFIG_NAME}'`, message: `the name must be "${CONFIG_NAME}"` }],
  columns: [
    { name: "Machine networks", jsonPath: ".spec.machineNetworks" },
    { name: "Admit by", jsonPath: ".spec.admitBy" },
    { name: "Certificates", jsonPath: ".spec.certificates" },
  ],
};
