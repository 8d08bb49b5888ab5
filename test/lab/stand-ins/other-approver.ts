import type { Cluster } from "../cluster/cluster.ts";
import type { LabHost } from "../hosts/rollcall-host.ts";

/** What an installer's approver or the stock one brings about: a Node, with a certificate that Rollcall never saw. */
export async function becomeNode(cluster: Cluster, host: LabHost, nodeName: string): Promise<void> {
  const { cert, key } = cluster.issueClientCertificate({
    commonName: `system:node:${nodeName}`,
    groups: ["system:nodes"],
  });
  await host.write({ "var/lib/kubelet/pki/kubelet-client-current.pem": cert + key });
  await host.kubelet.register();
}
