import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { Metrics } from "../../src/controller/telemetry/metrics.ts";
import { ALL_ABILITIES } from "../../src/install/manifests/abilities.ts";
import { monitoring } from "../../src/install/manifests/monitoring.ts";
import { read } from "../docs/markdown.ts";
import type { Json } from "../lab/cluster/client.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { runProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const dir = mkdtempSync(join(tmpdir(), "alerts-"));
afterAll(() => rmSync(dir, { recursive: true }));

function ruleFile({ observeOnly = false, agents = true, hostPools = true } = {}): Json {
  const options = { namespace: "rollcall", image: "", controllerBundle: "", observeOnly, hostPools };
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
  [{ 'rollcall_not_cut_off{pod="a"}': "0+0x20 2x40" }, "RollcallNotCutOff"],
  [{ 'rollcall_not_cut_off{pod="a"}': "0+0x37 2x23" }],
  [{ 'rollcall_not_cut_off{pod="b"}': "2x60" }],
  [{ 'rollcall_troubled_hosts{trouble="Quiet"}': "100x60" }],
  [{ 'rollcall_troubled_hosts{trouble="Quiet"}': "101x60" }, "RollcallManyHostsTroubled"],
];

/** The alerts that name a host or a pool, each with its trouble and the minutes that are too few for it. */
const NAMING = [
  ["RollcallHostRefused", "host", "Refused", 11],
  ["RollcallIdentityContested", "host", "Contested", 0],
  ["RollcallCutOffHostTrying", "host", "CutOffTrying", 11],
  ["RollcallCertificateEnding", "host", "CertificateEnding", 10],
  ["RollcallAgentQuiet", "host", "Quiet", 20],
  ["RollcallPoolShort", "pool", "Short", 10],
  ["RollcallPoolPaused", "pool", "Paused", 3],
  ["RollcallPoolUnfenceable", "pool", "Unfenceable", 20],
] as const;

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
      stdout: expect.stringContaining(`${rulesOf(ruleFile()).length} rules found`),
    });
    expect(await promtool("test", "rules", "tests.json")).toMatchObject({ exitCode: 0, stderr: "" });
  });

  test.each(NAMING)("%s fires once for both replicas, names its %s, and ends", async (name, label, trouble, tooFew) => {
    const { labels, annotations } = rulesOf(ruleFile()).find(({ alert }) => alert === name);
    const filled = (text) => text.replaceAll(`{{ $labels.${label} }}`, "n07");
    const shown = { summary: filled(annotations.summary), description: filled(annotations.description) };
    expect(shown.summary).toContain("n07");
    const series = (subject, pod, values, which = trouble) => ({
      series: `rollcall_${label}_trouble{trouble="${which}",${label}="${subject}",pod="${pod}"}`,
      values,
    });
    // Between one request and the next, a host's series is absent for a moment.
    const lasting = tooFew === 11 ? "1x9 stale 1x9 stale 1x9 stale 1x9 stale" : "1x42 stale";
    const input_series = [
      ...["a", "b"].map((pod) => series("n07", pod, lasting)),
      series("brief", "a", `_x${40 - tooFew} 1x${tooFew} stale`),
      series("other", "a", "1x60", "SomethingElse"),
    ];
    const firing = { exp_labels: { ...labels, [label]: "n07" }, exp_annotations: shown };
    const alert_rule_test = [
      { alertname: name, eval_time: "40m", exp_alerts: [firing] },
      { alertname: name, eval_time: "50m", exp_alerts: [] },
    ];
    await writeFiles(dir, {
      "rules.json": JSON.stringify(ruleFile()),
      "tests.json": JSON.stringify({
        rule_files: ["rules.json"],
        tests: [{ interval: "1m", input_series, alert_rule_test }],
      }),
    });
    expect(await promtool("test", "rules", "tests.json")).toMatchObject({ exitCode: 0, stderr: "" });
  });
});

test("each alert is tested here, and names a section of the docs that there is", () => {
  const rules = rulesOf(ruleFile());
  const tested = [...CASES.flatMap(([, name]) => name ?? []), ...NAMING.map(([name]) => name)];
  expect(new Set(rules.map(({ alert }) => alert))).toEqual(new Set(tested));
  const sections = [...read("docs/monitoring.md").matchAll(/^### (Rollcall\w+)/gm)].map(([, title]) => title);
  expect(new Set(sections)).toEqual(new Set(tested));
  for (const { alert, annotations } of rules) {
    expect(annotations.description).toContain(`docs/monitoring.md#${alert.toLowerCase()}`);
  }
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
  expect(rulesOf(ruleFile({ agents: false, hostPools: false })).map(({ alert }) => alert)).toEqual([
    "RollcallNoLeader",
  ]);
  expect(JSON.stringify(ruleFile({ hostPools: false }))).not.toContain("RollcallPool");
  expect(rulesOf(ruleFile({ observeOnly: true }))).toEqual([]);
});
