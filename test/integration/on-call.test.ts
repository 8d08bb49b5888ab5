/** What those on call have: the alerts, the dashboard and the two roles, over one fleet that has every trouble. */
import { afterAll, beforeAll } from "vitest";
import { startWithPools } from "../lab/cluster/pools.ts";
import { asRole } from "../lab/cluster/roles.ts";
import { boundarySuite } from "./on-call/boundary.ts";
import { operatorSuite } from "./on-call/operator.ts";
import { pageSuite } from "./on-call/page.ts";
import { prometheusSuite } from "./on-call/prometheus.ts";
import { type Scene, troubledFleet } from "./on-call/scene.ts";
import { summarySuite } from "./on-call/summary.ts";
import { viewerSuite } from "./on-call/viewer.ts";

const scene = {} as Scene;
beforeAll(async () => {
  const lab = (scene.lab = await startWithPools());
  [scene.viewer, scene.operator] = await Promise.all([
    asRole(lab, "rollcall-viewer"),
    asRole(lab, "rollcall-operator"),
    troubledFleet(lab),
  ]);
});
afterAll(() => scene.lab?.stop());

// Each leaves the fleet changed, so they run in this order.
prometheusSuite(scene);
viewerSuite(scene);
operatorSuite(scene);
pageSuite(scene);
boundarySuite(scene);
summarySuite(scene);
