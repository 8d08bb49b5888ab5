/** The names that the agent, the controller, the CLI and the manifests agree on. */

export const GROUP = "rollcall.internal";
export const VERSION = "v1alpha1";
export const API_VERSION = `${GROUP}/${VERSION}`;

/** Holds the JoinRequests and, by default, the controller. */
export const NAMESPACE = "rollcall";
/** Holds one service account for each admitted host. */
export const HOSTS_NAMESPACE = "rollcall-hosts";

export const CONFIG_NAME = "cluster";
/** The controller's service account, Deployment and Lease. */
export const CONTROLLER_NAME = "controller";
/** The ConfigMap in which release 0.1.0 listed each removed node name with its keys. It is only read. */
export const REMOVED_HOSTS_NAME = "removed-hosts";
/** The Secret with the key to which JoinRequests are sealed, and the ConfigMap with its public half. */
export const JOIN_KEY_NAME = "join-key";
export const POLICIES = {
  joinRequests: "rollcall-join-requests",
  machines: "rollcall-machines",
  nodes: "rollcall-nodes",
  revoked: "rollcall-revoked",
  hostTokens: "rollcall-host-tokens",
  history: "rollcall-history",
  bmc: "rollcall-bmc",
} as const;
/** A dry run that creates an object of this name is what the admission policies must deny. */
export const POLICY_PROBE_NAME = "rollcall-policy-probe";

/** A policy that cannot be probed by what it really guards denies the dry run of a Retirement of this name. */
export function probeNameOf(policy: string): string {
  return `${POLICY_PROBE_NAME}.${policy}`;
}

export const BOOTSTRAP_ACCOUNT = { namespace: "openshift-machine-config-operator", name: "node-bootstrapper" } as const;
export const BOOTSTRAP_USER = `system:serviceaccount:${BOOTSTRAP_ACCOUNT.namespace}:${BOOTSTRAP_ACCOUNT.name}`;
export const HOSTS_GROUP = `system:serviceaccounts:${HOSTS_NAMESPACE}`;
export const HOST_USER_PREFIX = `system:serviceaccount:${HOSTS_NAMESPACE}:`;
export const NODES_GROUP = "system:nodes";
export const NODE_USER_PREFIX = "system:node:";
/** OVN and Multus have a certificate of their own for each node. */
export const NODE_USER = /^system:(?:node|ovn-node|multus):(.{1,253})$/;

export const CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet";
export const SERVING_SIGNER = "kubernetes.io/kubelet-serving";

export const LINKER = "machine-node-linker.github.com";

/** The Machine annotations that a host may write. */
export const AGENT_ANNOTATIONS = {
  internalIP: `${LINKER}/internal-ip`,
  hostname: `${LINKER}/hostname`,
  internalDNS: `${LINKER}/internal-dns`,
  mtu: `${GROUP}/mtu`,
  sshHostKeys: `${GROUP}/ssh-host-keys`,
  inventory: `${GROUP}/inventory`,
} as const;

export const MAX_AGENT_ANNOTATION_LENGTH = 4096;

export const ANNOTATIONS = {
  ...AGENT_ANNOTATIONS,
  externalIP: `${GROUP}/external-ip`,
  managePhase: `${LINKER}/manage-phase`,
  providerState: `${LINKER}/provider-state`,
  /** On a Machine: it is, or once was, a Host's. Never removed. */
  host: `${GROUP}/host`,
  /** On a Machine: the copy of its Host's pin, block, role, labels and taints. */
  pin: `${GROUP}/pin`,
  /** On a Machine whose node name an old host had: the new host's client certificates. */
  certificates: `${GROUP}/certificates`,
  /** On a Host that an adoption or a command made, and that no operator has listed. */
  unlisted: `${GROUP}/unlisted`,
  /** On a host's service account: the key for which it was made. */
  keyFingerprint: `${GROUP}/key-fingerprint`,
  /** On a Node: `<namespace>/<name>` of its Machine. */
  machine: "machine.openshift.io/machine",
  /** On a Node: the labels, annotations and taints that Rollcall set. */
  owned: `${GROUP}/owned`,
} as const;

export const LABELS = {
  rack: `${GROUP}/rack`,
  chassis: `${GROUP}/chassis`,
  pool: `${GROUP}/pool`,
  /** On a record about a host: the first label of its Host's name, by which a command finds its records. */
  host: `${GROUP}/host`,
  /** On a HistoryEntry. */
  action: `${GROUP}/action`,
} as const;

/** The taint that says that a host is off. Kubernetes then deletes its pods by force and detaches their volumes. */
export const OUT_OF_SERVICE = "node.kubernetes.io/out-of-service";

/** OpenShift makes service accounts of these names in every namespace. */
export const FORBIDDEN_HOST_NAMES: readonly string[] = ["default", "builder", "deployer"];

/** The Role and RoleBinding, in the Machines' namespace, that give a host its own Machine. */
export function hostRoleName(host: string): string {
  return `rollcall:host:${host}`;
}

/** What follows the prefix in a user name, if it has that prefix. */
export function nameAfter(prefix: string, user: string | undefined): string | undefined {
  return user?.startsWith(prefix) ? user.slice(prefix.length) : undefined;
}
