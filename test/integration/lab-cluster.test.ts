import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, startCluster } from "../lab/cluster/cluster.ts";
import { approveCsr, CSRS } from "../lab/stand-ins/kubelet-csrs.ts";
import { StandInKubelet } from "../lab/stand-ins/kubelet.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

test.each(["token", "certificate"] as const)("the bootstrap %s may see CSRs and no Nodes", async (form) => {
  const client = cluster.clientFor(await cluster.bootstrapCredential(form));
  expect(await client.request("GET", CSRS)).toMatchObject({ status: 200 });
  expect(await client.request("GET", "/api/v1/nodes")).toMatchObject({ status: 403 });
});

test("without Rollcall, a kubelet joins only once both of its CSRs are approved", async () => {
  const addresses = ["192.0.2.7", "2001:db8::7"];
  const kubelet = new StandInKubelet({ cluster, root: cluster.dir, nodeName: "w07", addresses });
  const client = await kubelet.requestClientCertificate();
  await expect(client.issued({ timeoutMs: 300 })).rejects.toThrow("not issued");
  await approveCsr(cluster.admin, client.name);
  await client.issued();

  await kubelet.register();
  const serving = await kubelet.requestServingCertificate();
  await approveCsr(cluster.admin, serving.name);
  const certificate = new X509Certificate((await serving.issued()).cert);
  expect(certificate.subjectAltName).toBe("DNS:w07, IP Address:192.0.2.7, IP Address:2001:DB8:0:0:0:0:0:7");
  expect(await cluster.apiRequestCounts()).toMatchObject({ "POST nodes": 1 });
});

test("objects outlive a compaction and a restart, and their history does not", async () => {
  const { body } = await cluster.admin.request("GET", "/api/v1/namespaces");
  await cluster.compactEtcd();
  await cluster.restartApiServer();
  const infrastructure = await cluster.admin.get("/apis/config.openshift.io/v1/infrastructures/cluster");
  expect(infrastructure.status.platformStatus.type).toBe("None");
  const old = `/api/v1/namespaces?resourceVersion=${body.metadata.resourceVersion}&resourceVersionMatch=Exact`;
  expect(await cluster.admin.request("GET", old)).toMatchObject({ status: 410 });
});
