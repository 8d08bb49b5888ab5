import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Credential } from "../cluster/client.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { kubeconfigText } from "../cluster/kubeconfig.ts";
import { kubernetesBinary } from "../support/binaries.ts";
import type { LabProcess, Outcome, ProcessOptions } from "../support/processes.ts";
import { type Firmware, firmwareFiles, resolverFiles, writeFiles } from "./host-files.ts";
import { Namespaces } from "./namespaces.ts";

export interface MachineOptions extends Attachment, Firmware {
  readonly hostname: string;
  /** What etc/kubernetes/kubeconfig holds. Default: the bootstrap token. */
  readonly credential?: Credential;
}

export interface KubeletOptions {
  /** Default: kubelet chooses. */
  readonly nodeIPs?: readonly string[];
  readonly labels?: Record<string, string>;
}

export const GUEST_FILES = join(import.meta.dirname, "../boot/guest");

export interface Attachment {
  /** The link's name in the machine. Default: eth0. */
  readonly link?: string;
  /** With or without a prefix length, which defaults to /24 or /64. */
  readonly addresses: readonly string[];
  /** Whether each family's default route leads to the bridge. Default: true. */
  readonly defaultRoute?: boolean;
  readonly mac?: string;
}

/** What a machine needs of the network that it is on. */
interface Network {
  readonly cluster: Cluster;
  readonly apiUrl: string;
  attach(inside: Namespaces, attachment: Attachment): Promise<void>;
}

/** A host without an init system: network, UTS and mount namespaces, and a folder for the agent's `--root`. */
export class Machine {
  readonly root: string;
  readonly inside: Namespaces;
  readonly #network: Network;
  #containerd: LabProcess | undefined;
  #kubelet: LabProcess | undefined;

  private constructor(network: Network, root: string, inside: Namespaces) {
    this.#network = network;
    this.root = root;
    this.inside = inside;
  }

  static async create(network: Network, options: MachineOptions): Promise<Machine> {
    const { cluster } = network;
    const root = await mkdtemp(join(tmpdir(), "rollcall-machine-"));
    const machine = new Machine(network, root, await Namespaces.create(["net", "uts", "mount"]));
    const credential = options.credential ?? (await cluster.bootstrapCredential());
    await machine.writeFiles({
      ...firmwareFiles(options),
      ...resolverFiles(),
      "etc/kubernetes/kubeconfig": kubeconfigText(network.apiUrl, cluster.caPem, credential),
    });
    for (const folder of ["run", "var/lib", "var/log"]) await mkdir(join(root, folder), { recursive: true });
    await machine.inside.mustRun(["sh", join(GUEST_FILES, "mount-machine.sh"), root]);
    await machine.setHostname(options.hostname);
    await machine.addLink(options);
    return machine;
  }

  /** Keys are paths under `root`. etc/hosts and etc/resolv.conf are also what the machine's resolver reads. */
  writeFiles(files: Record<string, string>): Promise<void> {
    return writeFiles(this.root, files);
  }

  /** Runs to the end, whatever the exit code. */
  exec(argv: readonly string[], options?: ProcessOptions): Promise<Outcome> {
    return this.inside.exec(argv, options);
  }

  spawn(argv: readonly string[], options?: ProcessOptions): LabProcess {
    return this.inside.spawn(argv, options);
  }

  /** Throws on failure. `inside.ipBatch` runs many at once. */
  ip(...args: string[]): Promise<string> {
    return this.inside.ip(...args);
  }

  addLink(attachment: Attachment): Promise<void> {
    return this.#network.attach(this.inside, attachment);
  }

  /** Takes whatever the kernel takes, which is more than hostname(1) allows. */
  async setHostname(hostname: string): Promise<void> {
    await this.inside.mustRun(["tee", "/proc/sys/kernel/hostname"], { input: `${hostname}\n` });
  }

  /** Starts a real kubelet on containerd. It resolves once kubelet runs, which is before any Node exists. */
  async startKubelet({ nodeIPs = [], labels = {} }: KubeletOptions = {}): Promise<LabProcess> {
    if (this.#kubelet?.running) throw new Error("kubelet is already running");
    if (this.#containerd === undefined) {
      this.#containerd = this.spawn(["sh", join(GUEST_FILES, "start-containerd.sh"), this.root]);
      await this.#containerd.waitForOutput(/containerd successfully booted/);
    }
    const nodeLabels = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
    const script = 'sh /run/lab/mount-firmware.sh "$0" && exec sh /run/lab/confine-kubelet.sh "$@"';
    const confined = ["unshare", "--mount", "sh", "-c", script, join(this.root, "sys/class/dmi")];
    this.#kubelet = this.spawn([
      ...confined,
      await kubernetesBinary("kubelet", this.#network.cluster.version),
      `--config=${join(GUEST_FILES, "kubelet.yaml")}`,
      "--container-runtime-endpoint=unix:///run/containerd/containerd.sock",
      `--bootstrap-kubeconfig=${this.root}/etc/kubernetes/kubeconfig`,
      `--kubeconfig=${this.root}/var/lib/kubelet/kubeconfig`,
      // Kubelet's symlinks are absolute, and with the full path they resolve outside the machine too.
      `--cert-dir=${this.root}/var/lib/kubelet/pki`,
      `--node-ip=${nodeIPs.join(",")}`,
      ...nodeLabels.map((label) => `--node-labels=${label}`),
    ]);
    await this.#kubelet.waitForOutput(/Kubelet version/);
    return this.#kubelet;
  }

  async stopKubelet(): Promise<void> {
    await this.#kubelet?.stop("SIGKILL");
  }

  /** Ends every program in the machine, and frees its addresses. */
  async destroy(): Promise<void> {
    await this.inside.destroy();
    await rm(this.root, { recursive: true, force: true });
  }
}
