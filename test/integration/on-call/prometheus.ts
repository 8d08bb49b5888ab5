/** A real Prometheus scrapes a controller whose fleet has every trouble, and runs the shipped queries. */
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALL_ABILITIES } from "../../../src/install/manifests/abilities.ts";
import { monitoring } from "../../../src/install/manifests/monitoring.ts";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { POOLS } from "../../lab/cluster/pools.ts";
import { writeFiles } from "../../lab/hosts/host-files.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { freePort } from "../../lab/support/ports.ts";
import { startProcess } from "../../lab/support/processes.ts";
import { lacks } from "../../lab/support/requirements.ts";
import { hoursFromNow, type Scene } from "./scene.ts";

const shipped = monitoring({ namespace: "rollcall", hostPools: true, abilities: ALL_ABILITIES });
const ofKind = (wanted) => shipped.find(({ kind }) => kind === wanted);
const { rules } = ofKind("PrometheusRule").spec.groups[0];
const { panels } = JSON.parse(ofKind("ConfigMap").data["rollcall.json"]);

export function prometheusSuite(scene: Scene): void {
  describe.skipIf(lacks("prometheus"))("Prometheus", () => {
    let lab, url;
    let started = [];

    async function api(path, parameters = {}) {
      const answer = await (await fetch(`${url}/api/v1/${path}?${new URLSearchParams(parameters).toString()}`)).json();
      expect(answer, JSON.stringify(parameters)).toEqual({ status: "success", data: expect.anything() });
      return answer.data;
    }
    const query = async (expr) => (await api("query", { query: expr })).result;

    /** The pending and the firing alike, since the shortest wait is a minute. */
    async function namingAlerts() {
      const named = (await api("alerts")).alerts.filter(({ labels }) => labels.host ?? labels.pool);
      return named.map(({ annotations }) => annotations.summary).sort();
    }

    async function startPrometheus(targets) {
      const dir = join(lab.cluster.dir, "prometheus");
      const config = {
        global: { scrape_interval: "250ms", evaluation_interval: "250ms" },
        rule_files: ["rules.json"],
        scrape_configs: [{ job_name: "rollcall", static_configs: [{ targets }] }],
      };
      await writeFiles(dir, {
        "config.json": JSON.stringify(config),
        "rules.json": JSON.stringify({ groups: [{ name: "rollcall", rules }] }),
      });
      const address = `127.0.0.1:${await freePort()}`;
      url = `http://${address}`;
      const flags = ["--config.file=config.json", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
      return startProcess(["prometheus", ...flags], { cwd: dir });
    }

    beforeAll(async () => {
      lab = scene.lab;
      const leader = lab.controller;
      const standby = await lab.startController({ flags: ["--host-pools"] });
      lab.controller = leader;
      const prometheus = await startPrometheus([leader.metricsAddress, standby.metricsAddress]);
      started = [standby.process, prometheus];
      await prometheus.until(async () => expect(await query("count_over_time(up[1m]) > 1")).toHaveLength(2));
      // A rate shows only what happens between two scrapes.
      await lab.joinedHost({ hostname: "late" });
      await (await lab.host({ hostname: "another-stranger" })).register();
    });
    afterAll(() => Promise.all(started.map((each) => each.stop("SIGKILL"))));

    test("each trouble raises one alert with its name, and a stranger raises none", async () => {
      await eventually(async () =>
        expect(await namingAlerts()).toEqual([
          "A kubelet certificate of ending is near its end, or past it",
          "A machine that was cut off as cut is still trying to get in",
          "A machine that was cut off as removed is still trying to get in",
          "Most members of the pool edge are down, and its failover is paused",
          "The agent of quiet has not checked in for over a day",
          "The listed host mistyped keeps being refused",
          "The pool edge has fewer members than it asks for",
          "Two machines have claimed to be contested",
        ]),
      );
    });

    test("every query of the dashboard has data", async () => {
      const targets = panels.flatMap((panel) => panel.targets);
      expect(targets.length).toBeGreaterThan(panels.length);
      for (const { expr, instant, legendFormat } of targets) {
        await eventually(async () => {
          const end = Date.now() / 1000;
          const { result } = await (instant
            ? api("query", { query: expr })
            : api("query_range", { query: expr, start: end - 60, end, step: 1 }));
          const latest = result.map(({ value, values }) => Number((value ?? values.at(-1))[1]));
          expect(latest.length > 0 && latest.every(Number.isFinite), `${expr} gives ${latest}`).toBe(true);
          for (const [, label] of legendFormat.matchAll(/{{(\w+)}}/g)) expect(result[0].metric).toHaveProperty(label);
        });
      }
    });

    test("its figures count each host once, though both replicas report it", async () => {
      const figures = async () => {
        const stats = panels.filter(({ type, title }) => type === "stat" && title !== "Longest join");
        const read = async ({ title, targets }) => [title, Number((await query(targets[0].expr))[0].value[1])];
        return Object.fromEntries(await Promise.all(stats.map(read)));
      };
      await eventually(async () =>
        expect(await figures()).toEqual({ Hosts: 8, Joined: 3, Troubles: 6, Leaders: 1, "Policies enforced": 1 }),
      );
    });

    test("a series goes when its trouble does", async () => {
      await lab.admin.patch(`${HOSTS}/quiet/status`, { status: { lastCheckIn: hoursFromNow(0) } });
      await lab.admin.delete(`${POOLS}/edge`);
      await eventually(async () => expect(await query('{host="quiet"} or {pool="edge"}')).toEqual([]));
    });
  });
}
