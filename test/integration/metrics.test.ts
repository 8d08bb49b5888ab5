import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { HOSTS, MACHINES } from "../lab/cluster/paths.ts";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab;
beforeAll(async () => (lab = await startRollcall()));
afterAll(() => lab?.stop());

/** Waits until each series, named without its prefix, has its value. */
function reads(expected, controller = lab.controller) {
  return eventually(async () => {
    for (const [series, value] of Object.entries(expected)) {
      expect({ [series]: await controller.metric(`rollcall_${series}`) }).toEqual({ [series]: value });
    }
  });
}
const positive = expect.toSatisfy((value) => value > 0);

test("the metrics follow a host from listed to joined, and a stranger to its refusal", async () => {
  await reads({ leader: 1, policy_enforced: 1, 'api_errors_total{code="500"}': 0, join_duration_seconds_count: 0 });
  const host = await lab.listedHost({ hostname: "w01" });
  await reads({ 'hosts{phase="Listed"}': 1, 'hosts{phase="Admitted"}': 0, oldest_joining_seconds: 0 });
  await host.register();
  await reads({ 'hosts{phase="Listed"}': 0, 'hosts{phase="Admitted"}': 1, 'join_requests{state="admitted"}': 1 });
  await reads({ oldest_joining_seconds: positive });
  await host.kubelet.start();
  await reads({ 'hosts{phase="Joined"}': 1, oldest_joining_seconds: 0 });
  await reads({ join_duration_seconds_count: 1, join_duration_seconds_sum: positive });

  await (await lab.host({ hostname: "x99" })).register();
  await reads({ 'refusals_total{reason="NotListed"}': 1, 'join_requests{state="refused"}': 1 });
  await lab.admin.patch(`${HOSTS}/w01`, { spec: { blocked: true } });
  await reads({ 'hosts{phase="Blocked"}': 1, 'hosts{phase="Joined"}': 0, join_duration_seconds_count: 1 });
});

test("the log says on what evidence a host was admitted and approved, and why its account was deleted", async () => {
  await lab.controller.process.waitForOutput(/Revoked/);
  const lines = lab.controller.process.stderr.trim().split("\n");
  const record = lines.map((line) => JSON.parse(line)).filter(({ level, reason }) => level === "info" && reason);
  expect(record.map(({ reason, message }) => `${reason}: ${message}`)).toEqual([
    expect.stringMatching(/^JoinKeyCreated: made the join key SHA256:/),
    expect.stringMatching(/^Admitted: pinned SHA256:\S+ by Serial, filed as \S+:node-bootstrapper$/),
    expect.stringMatching(/^Approved: requested by the account of Host w01, whose key is SHA256:/),
    expect.stringMatching(/^Approved: requested by w01, for names and addresses that are validated/),
    "Revoked: deleted the account of w01: it is blocked",
  ]);
});

test("a standby's queues hold the work that it would start with, and drain when it leads", async () => {
  const leader = lab.controller;
  const standby = await lab.startController();
  await reads({ leader: 0, 'queue_depth{queue="machines"}': 1 }, standby);
  await leader.process.stop();
  await reads({ leader: 1, 'queue_depth{queue="machines"}': 0 }, standby);
});

test("without its admission policy the controller says so, and gives out no token", async () => {
  await lab.admin.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/rollcall-machines");
  const probe = {
    apiVersion: "machine.openshift.io/v1beta1",
    kind: "Machine",
    metadata: { name: "rollcall-policy-probe" },
  };
  await eventually(() => lab.admin.create(`${MACHINES}?dryRun=All`, probe));
  // The controller trusts its last probe for a second.
  await sleep(1100);
  const host = await lab.listedHost({ hostname: "w02" });
  expect(await host.register()).toMatchObject({ exitCode: 3, reason: "PolicyNotEnforced" });
  await reads({ policy_enforced: 0, 'refusals_total{reason="PolicyNotEnforced"}': 1 });
});
