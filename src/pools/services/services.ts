/** Checks each entry of a pool's services, and says what it should run. */
import { type Endpoint, fileOf, withHostKeys } from "../../access/endpoint.ts";
import { haproxyConfig, listenerOf } from "../../access/haproxy.ts";
import { parseSshKey } from "../../access/ssh-key.ts";
import { type Members, type Targets, targetsOf } from "../../access/targets.ts";
import type { Bmc } from "../../api/bmc.ts";
import { type BmcAddress, parseBmcAddress } from "../../net/bmc-address.ts";
import { someOf } from "../../text/lists.ts";
import type { HostPool } from "../api/host-pool.ts";
import { type PoolProblem, poolProblem } from "../api/reasons.ts";
import { type Auth, type JumpHost, type LoadBalancer, MOUNTS, type ServiceEntry } from "../api/services.ts";
import { jumpHostFiles, KNOWN_HOSTS, SSHD_PORT, START_SCRIPT } from "./jump-host.ts";
import type { SecretSummary } from "./secret-summary.ts";
import { buildWorkload, type MountedSecret, objectName, type Program, type Workload } from "./workload.ts";

export interface ServiceInputs extends Members {
  secret(name: string): SecretSummary | undefined;
  bmc(host: string): Bmc | undefined;
}

export interface ServicePlan {
  /** Of its objects. */
  readonly name: string;
  /** Without it, whatever runs under the name is left as it is. */
  readonly workload?: Workload | undefined;
  readonly problem?: PoolProblem | undefined;
}

const HAPROXY = { port: 8000, monitorPort: 8001, maxOpenFiles: 65_536, file: "haproxy.cfg" };

export function hostKeySecretName(pool: HostPool, entry: JumpHost): string {
  // No entry's objects have a dot in their name, and an operator's Secret is unlikely to.
  return `${objectName(pool, entry)}.host-key`;
}

export function planServices(inputs: ServiceInputs): ServicePlan[] {
  const { pool } = inputs;
  const { loadBalancer = [], jumpHost = [], auth = [] } = pool.spec.services ?? {};
  const all = [...loadBalancer, ...jumpHost, ...auth];
  function plan<E extends ServiceEntry>(
    entry: E,
    targets: Targets | PoolProblem,
    design: (entry: E, endpoints: readonly Endpoint[], inputs: ServiceInputs) => Program | PoolProblem,
  ): ServicePlan {
    const name = objectName(pool, entry);
    if (all.some((other) => other !== entry && other.name === entry.name)) {
      return { name, problem: poolProblem("InvalidService", "two entries have this name") };
    }
    if (!targets.ok) return { name, problem: targets };
    const program = design(entry, targets.endpoints, inputs);
    if ("ok" in program) return { name, problem: program };
    return { name, workload: buildWorkload(pool, entry, program), problem: targets.warning };
  }
  const none: Targets = { ok: true, endpoints: [], warning: undefined };
  return [
    ...loadBalancer.map((entry) => plan(entry, targetsOf(entry, inputs), balancer)),
    ...jumpHost.map((entry) => plan(entry, targetsOf(entry, inputs), jump)),
    ...auth.map((entry) => plan(entry, entry.role === undefined ? none : targetsOf(entry, inputs), authenticator)),
  ];
}

function balancer(entry: LoadBalancer, servers: readonly Endpoint[], { pool }: ServiceInputs): Program {
  const { port, monitorPort, maxOpenFiles, file } = HAPROXY;
  const listener = { ...listenerOf(pool.metadata.name, entry, servers), port };
  return {
    command: ["haproxy", "-W", "-db", "-f", `${MOUNTS.config}/${file}`],
    port: entry.port,
    containerPort: port,
    monitorPort,
    defaultReplicas: 2,
    files: { [file]: fileOf(haproxyConfig([listener], { monitorPort, maxOpenFiles })) },
  };
}

function jump(entry: JumpHost, endpoints: readonly Endpoint[], inputs: ServiceInputs): Program | PoolProblem {
  const keys = entry.sshAuthorizedKeys.map(parseSshKey);
  if (keys.includes(undefined)) {
    const field = `sshAuthorizedKeys[${keys.indexOf(undefined)}]`;
    return poolProblem("InvalidService", `${field} is not one public key of the form "TYPE BASE64 [COMMENT]"`);
  }
  const secret = entry.nodeSSHPrivateKeys === undefined ? undefined : findSecret(entry.nodeSSHPrivateKeys, inputs);
  if (secret?.ok === false) return secret;
  // A Secret made from a folder has the public halves too.
  const strays = secret?.keys.filter((key) => !secret.privateKeys.includes(key) && !key.endsWith(".pub")) ?? [];
  if (secret !== undefined && (strays.length > 0 || secret.privateKeys.length === 0)) {
    const where = strays.length > 0 ? ` under ${someOf(strays)}` : "";
    return poolProblem("InvalidSecret", `Secret ${secret.mount.name} has no private key${where}`);
  }
  const hostKey = findSecret(hostKeySecretName(inputs.pool, entry), inputs);
  if (!hostKey.ok) return hostKey;

  const members = endpoints.map((endpoint) => withHostKeys(endpoint, inputs.machine(endpoint.name)));
  const identities = secret?.privateKeys ?? [];
  const authorized = keys.filter((key) => key !== undefined);
  return {
    command: ["sh", `${MOUNTS.config}/${START_SCRIPT}`],
    args: [...identities],
    port: 22,
    containerPort: SSHD_PORT,
    defaultReplicas: 1,
    files: jumpHostFiles(entry, members, authorized, identities, entry.forwardBMCs ? bmcsOf(inputs) : []),
    // Otherwise a member could end everybody's sessions by reporting new keys.
    liveFile: KNOWN_HOSTS,
    secret: secret?.mount,
    hostKey: hostKey.mount,
  };
}

/** A fenced host has left the pool, and its BMC is the one that the operator needs next. */
function bmcsOf(inputs: ServiceInputs): BmcAddress[] {
  return [...inputs.members, ...(inputs.pool.status?.fences ?? [])].flatMap(({ host }) => {
    const parsed = parseBmcAddress(inputs.bmc(host)?.address ?? "");
    return parsed.ok ? parsed.address : [];
  });
}

function authenticator(entry: Auth, members: readonly Endpoint[], inputs: ServiceInputs): Program | PoolProblem {
  const { command, args, port, configSecret } = entry;
  const secret = findSecret(configSecret, inputs);
  if (!secret.ok) return secret;
  const files = { members: fileOf(members.map(({ name, address }) => `${address} ${name}`)) };
  return { command, args, port, containerPort: port, defaultReplicas: 1, files, secret: secret.mount };
}

type FoundSecret = SecretSummary & { readonly ok: true; readonly mount: MountedSecret };

function findSecret(name: string, inputs: ServiceInputs): FoundSecret | PoolProblem {
  const secret = inputs.secret(name);
  if (secret === undefined) return poolProblem("SecretMissing", `there is no Secret ${name}`);
  if (secret.keys.length === 0) return poolProblem("InvalidSecret", `Secret ${name} is empty`);
  return { ...secret, ok: true, mount: { name, revision: secret.revision } };
}
