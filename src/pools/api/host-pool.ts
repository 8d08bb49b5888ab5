import * as v from "valibot";
import {
  Conditions,
  type Definition,
  described,
  LabelKey,
  Labels,
  LabelValue,
  openApi,
  Taints,
  Time,
} from "../../api/fields.ts";
import { MEMBER_STATES } from "../../api/host.ts";
import { API_VERSION, GROUP, LABELS } from "../../api/names.ts";
import type { KubeObject, Taint } from "../../api/objects.ts";
import { clusterScoped } from "../../api/resources.ts";
import { BmcCheck, DEFAULT_MAX_FENCED, Fence, FencingMode } from "./fencing.ts";
import { listByName, MAX_NAME_LENGTH, Name, NAME, Services, wholeNumber } from "./services.ts";

export const HOST_POOLS = clusterScoped<HostPool>(API_VERSION, "HostPool");

/** On each member's Node. None is a `node-role` label: those select MachineConfigPools, and so reboot nodes. */
export const MEMBER_LABELS = { pool: LABELS.pool, role: `${GROUP}/pool-role`, state: `${GROUP}/pool-state` } as const;
export const STANDBY_TAINT: Taint = { key: `${GROUP}/standby`, effect: "NoSchedule" };

export const SPREAD_KEYS = { PerRack: LABELS.rack, PerHost: LABELS.chassis } as const;

// Firmware checks alone can take minutes, and a reboot should not cost a host its place.
export const DEFAULT_FAILOVER = { after: "10m", afterUpdate: "1h" } as const;

/** More would not fit into the status. */
const MAX_MEMBERS = 5000;
const RESERVED_LABELS = [
  ...Object.values(MEMBER_LABELS),
  "node-role.kubernetes.io/master",
  "node-role.kubernetes.io/control-plane",
];

function rule<T>(cel: string, message: string): v.MetadataAction<T, Record<string, unknown>> {
  return openApi({ "x-kubernetes-validations": [{ rule: cel, message }] });
}

const Requirement = v.pipe(
  v.object({
    key: described("The label.", LabelKey),
    operator: described("How it is tested.", v.picklist(["In", "NotIn", "Exists", "DoesNotExist"])),
    values: v.optional(described("For In and NotIn.", v.pipe(v.array(LabelValue), v.maxLength(1024)))),
  }),
  rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "In and NotIn need values, and Exists and DoesNotExist take none",
  ),
);

const Selector = v.partial(
  v.object({
    matchLabels: described("Labels that the Host must have.", Labels),
    matchExpressions: described("Tests that must all hold.", v.pipe(v.array(Requirement), v.maxLength(32))),
  }),
);
export type Selector = v.InferOutput<typeof Selector>;

const Count = v.object({
  active: described("How many members serve.", wholeNumber(0, MAX_MEMBERS)),
  standby: v.optional(described("How many wait, tainted, to take over. Default: 0.", wholeNumber(0, MAX_MEMBERS))),
});

const Role = v.pipe(
  v.object({
    name: described(`The value of ${MEMBER_LABELS.role} on the members' Nodes.`, Name),
    selector: described("Chooses by the labels of Hosts, never by those of Nodes. {} takes any Host.", Selector),
    count: described("How many members the role has.", Count),
    topologyKey: v.optional(
      described("A Host label. No two members share its value, and a Host without it is not eligible.", LabelKey),
    ),
    spreadTopology: v.optional(
      described(
        `Short for the topologyKey ${SPREAD_KEYS.PerRack} or ${SPREAD_KEYS.PerHost}.`,
        v.picklist(["PerRack", "PerHost"]),
      ),
    ),
    nodeLabels: v.optional(described("Labels for the Nodes of active and standby members alike.", Labels)),
    taints: v.optional(described("Taints for the Nodes of active and standby members alike.", Taints)),
  }),
  openApi({
    "x-kubernetes-validations": [
      { rule: "!has(self.topologyKey) || !has(self.spreadTopology)", message: "give topologyKey or spreadTopology" },
      {
        rule: `!has(self.nodeLabels) || !${JSON.stringify(RESERVED_LABELS)}.exists(key, key in self.nodeLabels)`,
        message: `nodeLabels may not set ${RESERVED_LABELS.join(", ")}`,
      },
      {
        rule: `!has(self.taints) || self.taints.all(taint, taint.key != '${STANDBY_TAINT.key}')`,
        message: `taints may not set ${STANDBY_TAINT.key}`,
      },
    ],
  }),
);
export type PoolRole = v.InferOutput<typeof Role>;

const Duration = v.pipe(v.string(), v.maxLength(32), v.regex(/^([0-9]{1,6}[smhd])+$/));

const Failover = v.partial(
  v.object({
    after: described(`How long a member's Node may be NotReady. Default: ${DEFAULT_FAILOVER.after}.`, Duration),
    afterUpdate: described(
      `The same while the MachineConfig operator updates it, if longer. Default: ${DEFAULT_FAILOVER.afterUpdate}.`,
      Duration,
    ),
  }),
);

const Spec = v.object({
  roles: described(
    "What the pool needs hosts for. Where hosts are too few, an earlier role comes first.",
    v.pipe(
      listByName(Role),
      rule(
        `self.map(r, r.count.active + (has(r.count.standby) ? r.count.standby : 0)).sum() <= ${MAX_MEMBERS}`,
        `a pool has at most ${MAX_MEMBERS} members`,
      ),
    ),
  ),
  failover: v.optional(described("When a member that is down loses its place.", Failover)),
  fencing: v.optional(
    described(
      "What makes sure that an overdue active member is off before it loses its place. Default: None.",
      FencingMode,
    ),
  ),
  maxFenced: v.optional(
    described(
      `How many hosts PowerOff may have off at one time, released ones included. Default: ${DEFAULT_MAX_FENCED}.`,
      wholeNumber(0, MAX_MEMBERS),
    ),
  ),
  services: v.optional(described("What runs in front of the members.", Services)),
});

const Member = v.object({
  host: described("The Host.", v.string()),
  role: described("Its role.", v.string()),
  state: described("A Standby is tainted until it takes over.", v.picklist(MEMBER_STATES)),
  downSince: v.optional(described("While it is down: the time from which failover counts.", Time)),
  nodeUID: v.optional(described("With fencing: the Node on which the out-of-service taint counts.", v.string())),
});
export type Member = v.InferOutput<typeof Member>;

const HostKey = v.object({
  name: described("The jumpHost entry.", v.string()),
  key: described("The public key of its sshd, as known_hosts takes it.", v.string()),
});

const Status = v.partial(
  v.object({
    members: described("The hosts that the pool holds. Labels, taints and services follow this list.", v.array(Member)),
    active: described("Active members that are up, out of those wanted.", v.string()),
    standby: described("Standbys that are up, out of those wanted.", v.string()),
    failoverPaused: described("True while more than half of the members, and at least two, are down.", v.boolean()),
    fences: described("The hosts that PowerOff has switched off, or is switching off.", v.array(Fence)),
    bmcChecks: described("With PowerOff: the last look at each member's BMC.", v.array(BmcCheck)),
    jumpHostKeys: described("How to recognise each jump host.", v.array(HostKey)),
    conditions: described("Ready, Scheduled, ServicesAvailable and, with PowerOff, Fenceable.", Conditions),
  }),
);
export type PoolStatus = v.InferOutput<typeof Status>;

export interface HostPool extends KubeObject {
  spec: v.InferOutput<typeof Spec>;
  status?: PoolStatus;
}

const READY = '.status.conditions[?(@.type=="Ready")]';

export const HOST_POOL_DEFINITION: Definition = {
  resource: HOST_POOLS,
  description: "Picks joined hosts for roles, keeps standbys for them, and runs services in front of them.",
  spec: Spec,
  status: Status,
  rules: [
    { rule: "has(self.spec)", message: "spec is required" },
    {
      rule: `size(self.metadata.name) <= ${MAX_NAME_LENGTH} && self.metadata.name.matches('${NAME.source}')`,
      message: `the name starts with a letter and is at most ${MAX_NAME_LENGTH} lower-case letters, digits and '-'`,
    },
  ],
  columns: [
    { name: "Active", jsonPath: ".status.active" },
    { name: "Standby", jsonPath: ".status.standby" },
    { name: "Ready", jsonPath: `${READY}.status` },
    { name: "Reason", jsonPath: `${READY}.reason` },
    { name: "Message", jsonPath: `${READY}.message`, priority: 1 },
  ],
};
