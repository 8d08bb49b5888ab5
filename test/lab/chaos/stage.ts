/** All that the fault test runs: a cluster with release 0.1.0 installed, two controllers, hosts, and the checks. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Rollcall } from "../cluster/rollcall.ts";
import { releaseFolder } from "../release/build.ts";
import { Release } from "../release/release.ts";
import { FaultProxy } from "./fault-proxy.ts";
import { Fleet } from "./fleet.ts";
import { Invariants } from "./invariants/invariants.ts";
import { Operator } from "./operator.ts";
import { Programs } from "./programs.ts";
import { Replicas } from "./replicas.ts";

export interface Stage {
  readonly lab: Rollcall;
  /** The controllers', and that of the agents and the command line. */
  readonly proxies: readonly [FaultProxy, FaultProxy];
  readonly programs: Programs;
  readonly replicas: Replicas;
  readonly operator: Operator;
  readonly fleet: Fleet;
  readonly invariants: Invariants;
}

/** The lab's cluster must store JSON and have nothing installed. `lab.stop()` ends it all. */
export async function setStage(lab: Rollcall): Promise<Stage> {
  const { cluster } = lab;
  await (await Release.on(lab)).cli("install", "--host-pools");
  await lab.policiesEnforced();

  const proxies = [await FaultProxy.start(cluster), await FaultProxy.start(cluster)] as const;
  const kubeconfig = join(cluster.dir, "operator.kubeconfig");
  const admin = cluster.issueClientCertificate({ commonName: "operator", groups: ["system:masters"] });
  await writeFile(kubeconfig, proxies[1].kubeconfigText(admin));
  const operator = new Operator(kubeconfig);
  const programs = new Programs(await releaseFolder());
  const invariants = await Invariants.start(cluster);
  const bootstrap = await cluster.bootstrapCredential();
  const fleet = new Fleet({ lab, programs, operator, invariants, bootstrap, proxy: proxies[1] });
  lab.onStop(async () => {
    operator.finishWithin(0);
    await invariants.stop();
    for (const joiner of fleet.joiners) await fleet.powerOff(joiner);
    for (const proxy of proxies) proxy.stop();
  });
  const replicas = await Replicas.start(lab, proxies[0], programs);
  return { lab, proxies, programs, replicas, operator, fleet, invariants };
}
