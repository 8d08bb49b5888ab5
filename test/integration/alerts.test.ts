import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Metrics } from "../../src/controller/telemetry/metrics.ts";
import { ALL_ABILITIES } from "../../src/install/manifests/abilities.ts";
import { monitoring } from "../../src/install/manifests/monitoring.ts";
import type { Json } from "../lab/cluster/client.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { runProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const dir = mkdtempSync(join(tmpdir(), "alerts-"));
afterAll(() => rmSync(dir, { recursive: true }));

function ruleFile({ observeOnly = false, agents = true } = {}): Json {
  const options = { namespace: "rollcall", image: "", controllerBundle: "", observeOnly };
  const manifests = monitoring({ ...options, abilities: { ...ALL_ABILITIES, agents } });
  return manifests.find(({ kind }) => kind === "PrometheusRule")?.["spec"];
}
const rulesOf = (file: Json): Json[] => file.groups.flatMap((group: Json) => group.rules);

/** A healthy pair of replicas, sampled each minute for an hour. */
const HEALTHY = {
  'rollcall_leader{pod="a"}': "1x60",
  'rollcall_leader{pod="b"}': "0+0x60",
  'rollcall_policy_enforced{pod="a"}': "1x60",
  'rollcall_policy_enforced{pod="b"}': "0+0x60",
  'rollcall_oldest_joining_seconds{pod="a"}': "0+0x60",
  'rollcall_join_requests_evicted_total{pod="a"}': "0+0x60",
};

/** What differs from health, and the alert that fires at minute 40. */
const CASES: [Record<string, string>, string?][] = [
  [{}],
  [{ 'rollcall_leader{pod="a"}': "1x37 0+0x23" }],
  [{ 'rollcall_leader{pod="a"}': "1x20 0+0x40" }, "RollcallNoLeader"],
  [{ 'rollcall_leader{pod="a"}': "1x20", 'rollcall_leader{pod="b"}': "0+0x20" }, "RollcallNoLeader"],
  [{ 'rollcall_policy_enforced{pod="a"}': "1x20 0+0x40" }, "RollcallPolicyNotEnforced"],
  [{ 'rollcall_oldest_joining_seconds{pod="a"}': "0+0x20 0+60x40" }],
  [{ 'rollcall_oldest_joining_seconds{pod="a"}': "0+60x60" }, "RollcallHostStuckJoining"],
  [{ 'rollcall_join_requests_evicted_total{pod="a"}': "0+0x36 50x24" }],
  [{ 'rollcall_join_requests_evicted_total{pod="a"}': "0+0x20 0+500x40" }, "RollcallJoinRequestFlood"],
];

describe.skipIf(lacks("promtool"))("promtool", () => {
  const promtool = (...args: string[]) => runProcess(["promtool", ...args], { cwd: dir });

  test("accepts the rules, and each alert fires for its fault and not for a passing blip", async () => {
    const tests = CASES.map(([changes, firing]) => ({
      interval: "1m",
      input_series: Object.entries({ ...HEALTHY, ...changes }).map(([series, values]) => ({ series, values })),
      promql_expr_test: [
        {
          expr: 'count by (alertname, namespace) (ALERTS{alertstate="firing"})',
          eval_time: "40m",
          exp_samples: firing ? [{ labels: `{alertname="${firing}", namespace="rollcall"}`, value: 1 }] : [],
        },
      ],
    }));
    await writeFiles(dir, {
      "rules.json": JSON.stringify(ruleFile()),
      "tests.json": JSON.stringify({ rule_files: ["rules.json"], tests }),
    });
    expect(await promtool("check", "rules", "--lint-fatal", "rules.json")).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("4 rules found"),
    });
    expect(await promtool("test", "rules", "tests.json")).toMatchObject({ exitCode: 0, stderr: "" });
  });
});

test("the alerts use only metrics that the controller serves", () => {
  const none = () => [];
  const no = () => false;
  const { registry } = new Metrics({
    hosts: none,
    requests: none,
    queueDepths: none,
    isLeader: no,
    isPolicyEnforced: no,
  });
  const used = rulesOf(ruleFile()).flatMap(({ expr }) => expr.match(/rollcall_\w+/g));
  expect(registry.getMetricsAsArray().map(({ name }) => name)).toEqual(expect.arrayContaining(used));
});

test("an install gets no alert for what it lacks by design", () => {
  expect(rulesOf(ruleFile({ agents: false })).map(({ alert }) => alert)).toEqual(["RollcallNoLeader"]);
  expect(rulesOf(ruleFile({ observeOnly: true }))).toEqual([]);
});
