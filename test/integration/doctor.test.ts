import { afterAll, beforeAll, expect, test } from "vitest";
import { HOSTS, NODES } from "../lab/cluster/paths.ts";
import { startSmallFleet } from "../lab/cluster/small-fleet.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab;
beforeAll(async () => (lab = await startSmallFleet()));
afterAll(() => lab?.stop());

async function doctor() {
  const { exitCode, stdout } = await lab.cli("doctor", "-o", "json");
  return {
    exitCode,
    ...Object.fromEntries(
      JSON.parse(stdout).checks.map(({ name, state, problems }) => [name, [state, ...problems].join(": ")]),
    ),
  };
}

test("passes a sound installation, and finds each fault", async () => {
  await lab.admin.patch("/apis/apps/v1/namespaces/rollcall/deployments/controller/status", {
    status: { replicas: 2, readyReplicas: 2, availableReplicas: 2 },
  });
  await (await lab.host({ hostname: "w2.example.test" })).register();
  await lab.phase("w10", "Listed");
  const { exitCode, hosts, ...checks } = await doctor();
  expect(hosts).toBe("warn: w2: NameTaken: w10: NeverHeardFrom");
  expect([exitCode, new Set(Object.values(checks))]).toEqual([0, new Set(["ok"])]);

  await lab.controller.process.stop();
  const pod = (image, command) => ({
    metadata: { labels: { a: "b" } },
    spec: { restartPolicy: command && "Never", containers: [{ name: "c", image, command }] },
  });
  await lab.admin.create("/apis/apps/v1/namespaces/default/deployments", {
    metadata: { name: "linker" },
    spec: { selector: { matchLabels: { a: "b" } }, template: pod("registry.example.test/machine-node-linker:v1") },
  });
  await lab.admin.create("/apis/batch/v1/namespaces/default/cronjobs", {
    metadata: { name: "yes-man" },
    spec: {
      schedule: "* * * * *",
      jobTemplate: {
        spec: { template: pod("cli", ["sh", "-c", "oc get csr -o name | xargs oc adm certificate approve"]) },
      },
    },
  });
  await lab.admin.create(NODES, {
    metadata: { name: "far" },
    status: { addresses: [{ type: "InternalIP", address: "10.9.9.9" }] },
  });
  await lab.admin.patch("/apis/config.openshift.io/v1/networks/cluster", {
    status: { networkType: "OVNKubernetes", clusterNetworkMTU: 1400 },
  });
  const hoursAway = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString();
  await lab.admin.patch(`${HOSTS}/w2/status`, {
    status: { mtu: 1450, lastCheckIn: hoursAway(-50), servingCertificateExpiresAt: hoursAway(1) },
  });
  await lab.admin.patch("/apis/config.openshift.io/v1/infrastructures/cluster/status", {
    status: { platformStatus: { type: "AWS" } },
  });
  await lab.admin.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/rollcall-machines");
  await eventually(async () =>
    expect(await doctor()).toMatchObject({
      exitCode: 1,
      platform: expect.stringMatching(/^fail: platform AWS is not supported/),
      controller: "fail: no controller holds the Lease",
      config: "ok",
      policies: "fail: rollcall-machines is not enforced",
      linker: "fail: Deployment default/linker",
      hosts,
      approvers: "warn: CronJob default/yes-man",
      nodes: "warn: far: 10.9.9.9 is outside machineNetworks [10.1.0.0/16]",
      mtu: "fail: w2: MTU 1450, needs 1500",
      certificates: expect.stringMatching(/^warn: w2: the serving certificate ends/),
      agents: expect.stringMatching(/^warn: w2: last checked in/),
    }),
  );
});
