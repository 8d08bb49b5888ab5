/** The peer for a join: another promoter and another approver, with the same stand-in kubelets as ours. */
import { inParallel } from "../src/runtime/parallel.ts";
import { linker } from "../test/lab/cluster/annotated.ts";
import { makeCsr } from "../test/lab/cluster/certificates.ts";
import { CSRS, MACHINES } from "../test/lab/cluster/paths.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { nodeSubject } from "../test/lab/stand-ins/kubelet-csrs.ts";
import { StandInKubelet } from "../test/lab/stand-ins/kubelet.ts";
import { type LabProcess, startProcess } from "../test/lab/support/processes.ts";
import { addressOf, profile, type Timing } from "./measure.ts";
import { watchFromNow, whenServing } from "./watcher.ts";

/** A peer runs as an administrator, which spares the API server the checks that it makes for Rollcall's account. */
export function startPeer(lab: Rollcall, command: string): LabProcess {
  const peer = startProcess(["sh", "-c", `exec ${command}`], { env: { KUBECONFIG: lab.cluster.adminKubeconfig } });
  lab.onStop(() => peer.stop("SIGKILL"));
  return peer;
}

/** The Machines are there beforehand, as our Hosts are. Each host annotates its own, and its kubelet files both CSRs. */
export async function joinByPeers(lab: Rollcall, numbers: number[]): Promise<Timing> {
  const { cluster } = lab;
  const credential = await cluster.bootstrapCredential();
  await inParallel(numbers, (n) => lab.createMachine(`h${n}`));
  const waiting = new Map<string, (cert: string) => void>();
  const stop = await watchFromNow(cluster, CSRS, ({ spec, status }) => {
    if (status?.certificate) waiting.get(spec.request)?.(atob(status.certificate));
  });

  async function boot(n: number): Promise<void> {
    const [nodeName, address] = [`h${n}`, addressOf(n)];
    const annotations = linker({ "internal-ip": address, hostname: nodeName });
    await lab.admin.patch(`${MACHINES}/${nodeName}`, { metadata: { annotations } });
    const { csr, key } = makeCsr(nodeSubject(nodeName));
    const issued = new Promise<string>((resolve) => waiting.set(btoa(csr), resolve));
    const bootstrap = cluster.clientFor(credential);
    const signerName = "kubernetes.io/kube-apiserver-client-kubelet";
    const spec = { request: btoa(csr), signerName, usages: ["digital signature", "client auth"] };
    await bootstrap.create(CSRS, { metadata: { generateName: "csr-" }, spec }).finally(() => bootstrap.close());
    const kubelet = new StandInKubelet({
      cluster,
      credential: { cert: await issued, key },
      nodeName,
      addresses: [address],
    });
    await kubelet.register();
    await kubelet.requestServingCertificate().finally(() => kubelet.stop());
  }
  const { done } = await whenServing(cluster, numbers.length);
  return profile(lab, () => Promise.all([done, ...numbers.map(boot)])).finally(stop);
}
