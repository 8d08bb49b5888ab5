import { expect, test } from "vitest";
import { goTo, openTab } from "../../lab/web/browser.ts";
import { button, expectAccessible, heading, region, shows, site, tableNames, uiFor, visit } from "./site.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1";

async function grant(user: string, role: string): Promise<void> {
  await site.lab.admin.create(`${RBAC}/clusterrolebindings`, {
    metadata: { name: `${user}-${role}` },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
    subjects: [{ kind: "User", name: user }],
  });
}

export function obstacles(): void {
  test("the page follows a user's rights: none, then only Hosts, then none again", async () => {
    const { lab, browser } = site;
    const ui = await uiFor(lab.cluster.kubeconfigFor(lab.cluster.issueClientCertificate({ commonName: "guest" })));
    const tab = await openTab(browser, ui, "racks");
    await heading("You may not see the fleet", tab);
    await shows(tab.getByRole("main"), "rollcall-viewer", 'User "guest" cannot list');
    await expectAccessible(tab);

    const rules = [{ apiGroups: ["rollcall.internal"], resources: ["hosts"], verbs: ["get", "list", "watch"] }];
    await lab.admin.create(`${RBAC}/clusterroles`, { metadata: { name: "hosts-only" }, rules });
    await grant("guest", "hosts-only");
    await shows(region("Table of the fleet", tab), "w1", "w3");
    const places = {
      racks: "w3",
      "host?name=w3": "Your role does not show the steps",
      asking: "Your role does not show who asks",
      pools: "Your role does not show the pools",
      overview: "Your role does not show JoinRequests",
    };
    for (const [place, words] of Object.entries(places)) {
      await goTo(tab, place);
      await shows(tab.getByRole("main"), words);
      expect(await tab.content()).not.toMatch(/CZ\d{4}/);
      expect(await button(/Actions|Apply|Approve/, tab).count()).toBe(0);
    }
    const body = JSON.stringify({ action: "remove", names: ["w3"], wishes: {} });
    const plan = await fetch(`${ui.origin}/api/plan`, {
      method: "POST",
      headers: { authorization: `Bearer ${ui.token}` },
      body,
    });
    expect(plan.status).toBe(403);

    await lab.admin.delete(`${RBAC}/clusterrolebindings/guest-hosts-only`);
    await heading("You may not see the fleet", tab);
    await ui.process.stop();
    await heading('"rollcall ui" does not answer', tab);
    await uiFor(lab.cluster.adminKubeconfig, ["--no-open", "--port", new URL(ui.origin).port]);
    await heading("This link does not open the fleet", tab);
    expect(tab.faults).toEqual([]);
    await tab.close();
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
}
