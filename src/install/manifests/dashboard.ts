/** The Grafana dashboard. Both replicas report the gauges, so those take `max`; counters take `sum`. */
import type { Manifest } from "./manifest.ts";

interface Panel {
  readonly title: string;
  readonly description: string;
  readonly type: "stat" | "timeseries" | "table";
  /** Each legend, with its query. */
  readonly queries: Readonly<Record<string, string>>;
  /** Grafana's field options. */
  readonly field?: object;
}

const GRID_WIDTH = 24;
const HEIGHTS = { stat: 4, timeseries: 8, table: 8 };
const DATASOURCE = { type: "prometheus", uid: "${datasource}" };

/** Colours a figure: one way below the threshold, another from it on. */
function coloured(below: string, threshold: number, from: string): object {
  const steps = [
    { color: below, value: null },
    { color: from, value: threshold },
  ];
  return { color: { mode: "thresholds" }, thresholds: { mode: "absolute", steps } };
}

const PLAIN = { color: { mode: "fixed", fixedColor: "text" } };
const COUNT = { decimals: 0, min: 0 };

function stat(title: string, description: string, query: string, field: object): Panel {
  return { type: "stat", title, description, queries: { [title]: query }, field };
}

function graph(title: string, description: string, queries: Panel["queries"], field: object = COUNT): Panel {
  return { type: "timeseries", title, description, queries, field };
}

function joinTime(quantile: number): string {
  return `histogram_quantile(${quantile}, sum by (le) (rate(rollcall_join_duration_seconds_bucket[15m])))`;
}

const ROWS: readonly (readonly Panel[])[] = [
  [
    stat("Hosts", "Hosts in any phase.", "sum(max by (phase) (rollcall_hosts))", PLAIN),
    stat("Joined", "Hosts with a linked Node and both certificates.", 'max(rollcall_hosts{phase="Joined"})', PLAIN),
    stat(
      "Troubles",
      "A host counts once for each trouble that it has.",
      "sum(max by (trouble) (rollcall_troubled_hosts))",
      coloured("green", 1, "orange"),
    ),
    stat(
      "Longest join",
      "The longest that an admitted host has now gone without joining.",
      "max(rollcall_oldest_joining_seconds)",
      { unit: "s", ...coloured("green", 30 * 60, "orange") },
    ),
    stat("Leaders", "With none, no host can join.", "sum(rollcall_leader) or vector(0)", coloured("red", 1, "green")),
    stat("Policies enforced", "While they are not, no host gets a token.", "max(rollcall_policy_enforced)", {
      ...coloured("red", 1, "green"),
      mappings: [{ type: "value", options: { 0: { text: "No" }, 1: { text: "Yes" } } }],
    }),
  ],
  [
    {
      type: "table",
      title: "Hosts that need a person",
      description: 'Run "rollcall explain" with the name.',
      queries: { hosts: "max by (host, trouble) (rollcall_host_trouble)" },
      field: { noValue: "None" },
    },
    {
      type: "table",
      title: "Pools that need a person",
      description: 'Run "oc get hostpools -o wide".',
      queries: { pools: "max by (pool, trouble) (rollcall_pool_trouble)" },
      field: { noValue: "None" },
    },
  ],
  [
    graph("Hosts by phase", "How a bring-up progresses.", { "{{phase}}": "max by (phase) (rollcall_hosts)" }),
    graph(
      "Time to join",
      "From admission to Joined, for the hosts of the last 15 minutes.",
      { median: joinTime(0.5), "95th percentile": joinTime(0.95) },
      { unit: "s", min: 0 },
    ),
    graph("Troubles over time", "Hosts with each trouble, and node names that should be cut off and are not.", {
      "{{trouble}}": "max by (trouble) (rollcall_troubled_hosts)",
      NotCutOff: "max(rollcall_not_cut_off and rollcall_leader == 1)",
    }),
  ],
  [
    graph("Refusals", "In the last five minutes, by reason.", {
      "{{reason}}": "sum by (reason) (increase(rollcall_refusals_total[5m])) > 0",
    }),
    graph("JoinRequests", "Those that are stored, and those evicted in the last five minutes, which means a flood.", {
      "{{state}}": "max by (state) (rollcall_join_requests)",
      evicted: "sum(increase(rollcall_join_requests_evicted_total[5m]))",
    }),
    graph("Pool members", "Members that are up, and how many each pool asks for.", {
      "{{pool}} {{state}}": "max by (pool, state) (rollcall_pool_members_up)",
      "{{pool}} {{state}} wanted": "max by (pool, state) (rollcall_pool_members_wanted)",
    }),
  ],
  [
    graph("Work that waits", "Keys in each of the leader's queues.", {
      "{{queue}}": "max by (queue) (rollcall_queue_depth and on (instance) rollcall_leader == 1)",
    }),
    graph("Failed API calls", "In the last five minutes, by HTTP status. 0 is no answer.", {
      "{{code}}": "sum by (code) (increase(rollcall_api_errors_total[5m]))",
    }),
  ],
];

function panelsOf(rows: typeof ROWS): object[] {
  const panels: object[] = [];
  let y = 0;
  for (const row of rows) {
    const [w, h] = [GRID_WIDTH / row.length, Math.max(...row.map(({ type }) => HEIGHTS[type]))];
    for (const [column, panel] of row.entries()) {
      panels.push({ id: panels.length + 1, gridPos: { x: column * w, y, w, h }, ...modelOf(panel) });
    }
    y += h;
  }
  return panels;
}

function modelOf({ queries, field, ...panel }: Panel): object {
  const isTable = panel.type === "table";
  const instant = panel.type !== "timeseries";
  const targets = Object.entries(queries).map(([legendFormat, expr], index) => ({
    refId: String.fromCharCode("A".charCodeAt(0) + index),
    expr,
    legendFormat,
    instant,
    range: !instant,
    format: isTable ? "table" : "time_series",
  }));
  return {
    ...panel,
    datasource: DATASOURCE,
    targets,
    fieldConfig: { defaults: field, overrides: [] },
    ...(isTable && { transformations: [{ id: "organize", options: { excludeByName: { Time: true, Value: true } } }] }),
  };
}

/** Grafana's dashboard sidecar loads a ConfigMap that has this label. */
export function dashboard(namespace: string): Manifest {
  const model = {
    uid: "rollcall",
    title: "Rollcall",
    tags: ["rollcall"],
    schemaVersion: 39,
    time: { from: "now-6h", to: "now" },
    refresh: "30s",
    graphTooltip: 1,
    templating: { list: [{ name: "datasource", label: "Data source", type: "datasource", query: "prometheus" }] },
    panels: panelsOf(ROWS),
  };
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace, name: "rollcall-dashboard", labels: { grafana_dashboard: "1" } },
    data: { "rollcall.json": `${JSON.stringify(model, undefined, 2)}\n` },
  };
}
