import { copyFile } from "node:fs/promises";
import { beforeAll, expect, test } from "vitest";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
import {
  button,
  call,
  expectAccessible,
  heading,
  region,
  shows,
  site,
  tableNames,
  turnTo,
  uiFor,
  visit,
} from "./site.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";
const ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts";
const GUEST = "system:serviceaccount:default:guest";
const SERIAL = /CZ\d{4}/;
const READ = ["get", "list", "watch"];

const allow = (...rules: object[]) => site.lab.admin.patch(`${RBAC}/clusterroles/guest`, { rules });
const onAll = (verbs: string[]) => ({ apiGroups: ["*"], resources: ["*"], verbs });

/** Gives a kubeconfig whose token is good until the account is deleted. */
async function logIn(): Promise<string> {
  const { admin, cluster } = site.lab;
  await admin.create(ACCOUNTS, { metadata: { name: "guest" } });
  return cluster.kubeconfigFor({ token: await cluster.serviceAccountToken("default", "guest") });
}

function feedWith(text: string): Promise<string> {
  return eventually(async () => {
    const { body } = await call("/api/live");
    expect(body).toContain(text);
    return body;
  });
}

/** A page that is out of sight gives up its feed. Playwright keeps every tab in sight. */
function setHidden(value: boolean): Promise<boolean> {
  return site.tab.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    return document.dispatchEvent(new Event("visibilitychange"));
  }, value);
}

export function obstacles(): void {
  let kubeconfig: string;

  beforeAll(async () => {
    const { lab } = site;
    const first = site.ui;
    await lab.admin.patch(`${HOSTS}/w1`, { spec: { blocked: null } });
    await (await lab.host({ hostname: "w1", serial: "CZ7777" })).register();
    await lab.admin.create(`${RBAC}/clusterroles`, { metadata: { name: "guest" } });
    await lab.admin.create(`${RBAC}/clusterrolebindings`, {
      metadata: { name: "guest" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "guest" },
      subjects: [{ kind: "User", name: GUEST }],
    });
    kubeconfig = lab.cluster.kubeconfigFor({ token: "expired" });
    await turnTo(await uiFor(kubeconfig), "racks");
    await first.process.stop();
  });

  test("a login that has expired before the start is said, and a new one is taken up", async () => {
    await heading("The cluster does not accept your login");
    await copyFile(await logIn(), kubeconfig);
    await heading("You may not see the fleet");
  });

  test("the page follows a user's rights: none, then only Hosts, then none again", async () => {
    const { tab } = site;
    await shows(tab.getByRole("main"), "rollcall-viewer", `User "${GUEST}" cannot list`);
    await expectAccessible();

    await allow({ apiGroups: ["rollcall.internal"], resources: ["hosts"], verbs: READ });
    await shows(region("Table of the fleet"), "w1", "w3");
    const places = {
      racks: "w3",
      "host?name=w3": "Your role does not show the steps",
      asking: "Your role does not show who asks",
      pools: "Your role does not show the pools",
      overview: "Your role does not show JoinRequests",
    };
    for (const [place, words] of Object.entries(places)) {
      await visit(place);
      await shows(tab.getByRole("main"), words);
      expect(await tab.content()).not.toMatch(SERIAL);
      expect(await button(/Actions|Apply|Approve/).count()).toBe(0);
    }

    await allow();
    await heading("You may not see the fleet");
  });

  test("a login that expires stops the actions, and the page goes on after a new one", async () => {
    const { lab, tab } = site;
    const connection = tab.getByRole("status", { name: "Connection" });
    await allow(onAll(["*"]));
    await visit("racks");
    await shows(region("Table of the fleet"), SERIAL);
    await lab.admin.delete(`${ACCOUNTS}/guest`);
    await shows(
      tab.getByRole("alert"),
      "The cluster does not accept your login",
      "What you see is from",
      "Log in again",
    );
    await shows(connection, "Not live");
    await tableNames(["w1", "w2", "w3", "x9"]);
    expect(await button("Apply an inventory").isDisabled()).toBe(true);

    await copyFile(await logIn(), kubeconfig);
    await shows(connection, /^Live/);
    expect(await tab.getByRole("alert").count()).toBe(0);
    expect(await button("Apply an inventory").isEnabled()).toBe(true);
  });

  test("a lost cluster is said plainly, stops the actions, and is found again", async () => {
    const { lab, tab } = site;
    const connection = tab.getByRole("status", { name: "Connection" });
    await visit("racks");
    await lab.cluster.stopApiServer();
    await shows(tab.getByRole("alert"), "The cluster does not answer", "What you see is from", "cannot reach");
    await shows(connection, "Not live");
    await tableNames(["w1", "w2", "w3", "x9"]);
    expect(await button("Apply an inventory").isDisabled()).toBe(true);
    await expectAccessible();

    await lab.cluster.startApiServer();
    await lab.list("w4", { match: { serial: "CZ0004" } });
    await tableNames(["w1", "w2", "w3", "w4", "x9"]);
    await shows(connection, /^Live/);
    expect(await tab.getByRole("alert").count()).toBe(0);
  });

  test("somebody who is left with only the right to read is sent no serial and no plan", async () => {
    await feedWith("CZ7777");
    await setHidden(true);
    await allow(onAll(READ));
    await eventually(async () => expect((await call("/api/inventory", {}, "")).status).toBe(403));
    // With no page open nothing is read again, so this is what would be left from before.
    expect.soft(JSON.parse((await call("/api/live")).body).sections.claims, "old claims").toBeUndefined();
    await setHidden(false);
    const feed = await feedWith('"claimants"');
    expect.soft(JSON.stringify(JSON.parse(feed).rows), "rows").not.toMatch(SERIAL);
    expect.soft(JSON.stringify(JSON.parse(feed).sections), "sections").not.toMatch(SERIAL);
    for (const [name, words] of Object.entries({ w1: "--serial=(withheld)", w3: "with serial (withheld)" })) {
      const { steps, ...facts } = JSON.parse((await call(`/api/host?name=${name}`)).body);
      expect.soft(JSON.stringify(steps), `steps of ${name}`).toContain(words);
      expect.soft(JSON.stringify([steps, facts]), name).not.toMatch(SERIAL);
    }
    expect((await call("/api/plan", {}, { action: "remove", names: ["w3"], wishes: {} })).status).toBe(403);
  });

  test("the page says when its command has ended, and when another run has its port", async () => {
    await site.ui.process.stop();
    await shows(site.tab.getByRole("alert"), '"rollcall ui" does not answer', "What you see is out of date");
    const next = await uiFor(site.lab.cluster.adminKubeconfig, ["--no-open", "--port", new URL(site.ui.origin).port]);
    await heading("This link does not open the fleet");
    await next.process.stop();
  });
}
