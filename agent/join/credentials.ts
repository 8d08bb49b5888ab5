/** The ways in which the agent can reach the API before it has a token of its own. */
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { BOOTSTRAP_USER } from "../../src/api/names.ts";
import { Kube } from "../../src/kube/client.ts";
import { Transport } from "../../src/kube/transport.ts";
import type { Disk } from "../host/disk.ts";
import type { KubeletCertificate } from "../host/kubelet-files.ts";
import { SetupError } from "../host/progress.ts";

const KUBECONFIG = "/etc/kubernetes/kubeconfig";

export interface Credential {
  /** Whom the API server will take us for. */
  readonly user: string;
  readonly kube: Kube;
}

/** Read afresh for each attempt, since the machine-config daemon rewrites it when the API's CA rotates. */
export function readKubeconfig(disk: Disk): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(disk.path(KUBECONFIG));
    if (!config.getCurrentCluster() || !config.getCurrentUser()) throw new Error("it has no current cluster and user");
    return config;
  } catch (cause) {
    throw new SetupError("BadKubeconfig", `cannot read ${disk.path(KUBECONFIG)}`, { cause });
  }
}

/** The kubeconfig holds a token or a client certificate. Both are the same user. */
export function bootstrapCredential(config: KubeConfig): Credential {
  return { user: BOOTSTRAP_USER, kube: client(config) };
}

export function nodeCredential(config: KubeConfig, { pem, commonName = "" }: KubeletCertificate): Credential {
  const data = Buffer.from(pem).toString("base64");
  return { user: commonName, kube: client(withUser(config, { certData: data, keyData: data })) };
}

/** The host's own account. A client certificate would outrank its token, so those connections cannot be reused. */
export function hostClient(config: KubeConfig, used: Credential, token: string): Kube {
  const { certData, certFile } = config.getCurrentUser() ?? {};
  const hasCertificate = used.user !== BOOTSTRAP_USER || Boolean(certData ?? certFile);
  return hasCertificate ? client(withUser(config, { token })) : new Kube(used.kube.transport.with({ token }));
}

function withUser(config: KubeConfig, user: { token?: string; certData?: string; keyData?: string }): KubeConfig {
  const other = new KubeConfig();
  const cluster = config.getCurrentCluster();
  if (cluster !== null) other.loadFromClusterAndUser(cluster, { name: "rollcall", ...user });
  return other;
}

/** No proxy: the internal API is always reached directly. */
function client(config: KubeConfig): Kube {
  return new Kube(new Transport({ load: () => config }));
}
