/** The services of a HostPool, and the objects that they become. */
import type { V1Service } from "@kubernetes/client-node";
import * as v from "valibot";
import { described, Labels, openApi, Taints, text } from "../../api/fields.ts";
import type { KubeObject } from "../../api/objects.ts";
import { namespaced } from "../../api/resources.ts";

/** Holds every pool's services and the Secrets that they name. The controller sees no Secret outside it. */
export const POOLS_NAMESPACE = "rollcall-pools";

export type Service = Pick<V1Service, "spec"> & KubeObject;
export interface Secret extends KubeObject {
  immutable?: boolean;
  data?: Record<string, string>;
}

export const SERVICES = namespaced<Service>("v1", "Service");
export const SECRETS = namespaced<Secret>("v1", "Secret");

/** Where a service's container finds its files. */
export const MOUNTS = {
  config: "/run/pool/config",
  secret: "/run/pool/secret",
  hostKey: "/run/pool/host-key",
  home: "/run/pool/home",
} as const;

/** A pool's name, a dash and an entry's name make the name of a Service, which has room for 63. */
export const MAX_NAME_LENGTH = 31;
export const NAME = /^[a-z]([-a-z0-9]*[a-z0-9])?$/;
export const Name = v.pipe(v.string(), v.maxLength(MAX_NAME_LENGTH), v.regex(NAME));

export const SSH_USER = /^[a-z_][-a-z0-9_.]{0,31}$/;
export const DEFAULT_SSH_USER = "core";

export function wholeNumber(min: number, max: number): v.GenericSchema<number> {
  return v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max));
}

export function listByName<T>(entry: v.GenericSchema<T>): v.GenericSchema<T[]> {
  const keyed = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };
  return v.pipe(v.array(entry), v.maxLength(16), openApi(keyed));
}

const Port = wholeNumber(1, 65_535);
const SecretName = v.pipe(v.string(), v.maxLength(253), v.regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/));
const Words = v.pipe(v.array(text(4096)), v.maxLength(128));

const Entry = v.object({
  name: described(`Its Deployment, Service and ConfigMap are ${POOLS_NAMESPACE}/POOL-NAME.`, Name),
  image: described("The image to run.", v.pipe(v.string(), v.maxLength(512), v.regex(/^[!-~]+$/))),
  nodePort: v.optional(described("Opens the service on this port of every node. Default: none.", Port)),
  clusterIP: v.optional(
    described(
      "The Service's address, which cannot be changed later. Default: any free one.",
      v.pipe(v.string(), openApi({ anyOf: [{ format: "ipv4" }, { format: "ipv6" }] })),
    ),
  ),
  nodeLabels: v.optional(described("It runs on Nodes that have these labels.", Labels)),
  tolerations: v.optional(described("The taints that do not keep it off a Node.", Taints)),
  replicas: v.optional(described("How many pods. Default: 2 for a loadBalancer, else 1.", wholeNumber(1, 32))),
  network: v.optional(
    described(
      "It uses each member's validated address in this network. Default: the primary address.",
      v.pipe(v.string(), openApi({ format: "cidr" })),
    ),
  ),
});
export type ServiceEntry = v.InferOutput<typeof Entry>;

const HealthCheck = v.partial(
  v.object({
    type: described("HTTPS verifies no certificate. Default: TCP.", v.picklist(["TCP", "HTTP", "HTTPS"])),
    path: described(
      "For HTTP and HTTPS: what must answer with 2xx or 3xx. Default: /.",
      v.pipe(v.string(), v.maxLength(256), v.regex(/^\/[-A-Za-z0-9._~/?=&]*$/)),
    ),
    port: described("Default: targetPort.", Port),
  }),
);
export type HealthCheck = v.InferOutput<typeof HealthCheck>;

const LoadBalancer = v.object({
  ...Entry.entries,
  role: described("Traffic goes to this role's active members.", Name),
  port: described("The TCP port of the Service, and of an external balancer.", Port),
  targetPort: v.optional(described("The port on the members. Default: port.", Port)),
  healthCheck: v.optional(described("How HAProxy tells that a member works.", HealthCheck)),
});
export type LoadBalancer = v.InferOutput<typeof LoadBalancer>;

const JumpHost = v.object({
  ...Entry.entries,
  sshAuthorizedKeys: described(
    'The public keys that may log in as "jump", each as in a .pub file.',
    v.pipe(v.array(text(4096)), v.minLength(1), v.maxLength(256)),
  ),
  nodeSSHPrivateKeys: v.optional(
    described(`A Secret in ${POOLS_NAMESPACE} whose keys become identity files for the members.`, SecretName),
  ),
  nodeSSHUser: v.optional(
    described(`The user on the members. Default: ${DEFAULT_SSH_USER}.`, v.pipe(v.string(), v.regex(SSH_USER))),
  ),
  nodeSSHPort: v.optional(described("The port of the members' sshd. Default: 22.", Port)),
  forwardBMCs: v.optional(
    described("Also forwards to the BMCs of members and of fenced hosts, for --jump. Default: false.", v.boolean()),
  ),
});
export type JumpHost = v.InferOutput<typeof JumpHost>;

const Auth = v.object({
  ...Entry.entries,
  configSecret: described(`A Secret in ${POOLS_NAMESPACE} whose keys become files in ${MOUNTS.secret}.`, SecretName),
  port: described("The TCP port on which the program listens, and that of the Service.", wholeNumber(1024, 65_535)),
  command: v.optional(described("Default: the image's entrypoint.", Words)),
  args: v.optional(described("The program's arguments.", Words)),
  role: v.optional(described(`Lists this role's active members in ${MOUNTS.config}/members.`, Name)),
});
export type Auth = v.InferOutput<typeof Auth>;

export const Services = v.partial(
  v.object({
    loadBalancer: described("HAProxy over a role's active members.", listByName(LoadBalancer)),
    jumpHost: described("An sshd that knows every member and its host keys.", listByName(JumpHost)),
    auth: described("An authentication program of your choice.", listByName(Auth)),
  }),
);
