import { expect, test } from "vitest";
import { HOSTS, MACHINES } from "../../lab/cluster/paths.ts";
import { hostPool, POOLS } from "../../lab/cluster/pools.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { button, expectAccessible, heading, region, shows, site, tableNames, visit, WINDOW } from "./site.ts";

const MARKUP = '<img src=x onerror="alert(1)">';

export function screens(): void {
  test("the overview ranks what needs a person, and gives doctor's findings", async () => {
    const { lab, hosts } = site;
    hosts.stranger = await lab.host({ hostname: "x9", serial: MARKUP, addresses: ["10.1.9.9"] });
    hosts.second = await lab.host({ hostname: "x9", serial: "SECOND9" });
    hosts.rival = await lab.host({ hostname: "w2", serial: "CZ0002" });
    await Promise.all([hosts.stranger, hosts.second, hosts.rival].map((host) => host.register()));
    await visit("overview");
    await shows(region("Needs a person"), /contested identity.* w2 .*is unlisted and asks.* x9/);

    await button("Check again").click();
    const { checks } = JSON.parse((await lab.cli("doctor", "-o", "json")).stdout);
    await shows(region("What doctor finds"), ...checks.flatMap(({ name, problems }) => [name, ...problems]));
    await expectAccessible();
  });

  test("rival claimants stand side by side, and a serial that is markup stays text", async () => {
    await visit("asking");
    const serials = (name: string) => region(name).getByRole("row", { name: /^Serial/ });
    await shows(serials("x9"), "differs", MARKUP.toUpperCase(), "SECOND9");
    await shows(region("w2"), "Contested", (await site.lab.hostObject("w2")).status.keyFingerprint, "NameTaken");
    await shows(serials("w2"), /^Serial CZ0002 CZ0002$/);
    expect(await site.tab.locator("main img").count()).toBe(0);
    await expectAccessible();
  });

  test("the picture has a tile for each host, grouped by rack or by any label", async () => {
    const { lab, tab } = site;
    const tiles = (group: string) =>
      tab
        .getByRole("group", { name: group, exact: true })
        .getByRole("link")
        .evaluateAll((all) => all.map((tile) => tile.title));
    await visit("racks");
    await tableNames(["w1", "w2", "w3", "w10", "x9"]);
    expect(await tiles("r1")).toEqual(["w1: Joined", "w2: Joined, IdentityContested"]);
    expect(await tiles("r2")).toEqual(["w3: Joined", "w10: Listed, NeverHeardFrom"]);
    expect(await tiles("Not listed")).toEqual(["x9: Unlisted, NotListed"]);
    await expectAccessible();

    await lab.admin.patch(`${HOSTS}/w3`, { metadata: { labels: { hall: "north" } } });
    await button("Group by: Rack").click();
    await tab.getByRole("option", { name: "hall" }).click();
    await eventually(async () => expect(await tiles("north")).toEqual(["w3: Joined"]));
    await button("north").click();
    await tableNames(["w3"]);
  });

  test("the table finds a host by name, serial, address or MAC", async () => {
    await visit("racks");
    const [address] = (await site.lab.hostObject("w3")).status.addresses;
    const searches = { W10: "w10", cz0002: "w2", [address]: "w3", "3CEC.EF12": "w10", second9: "x9" };
    for (const [text, name] of Object.entries(searches)) {
      await site.tab.getByLabel("Search the hosts").fill(text);
      await tableNames([name]);
    }
    await site.tab.getByLabel("Search the hosts").fill("nobody");
    await heading("No host matches");
    await button("Show all hosts").click();
    await tableNames(["w1", "w2", "w3", "w10", "x9"]);
  });

  test("a search, a filter and the sorting outlast a reload", async () => {
    const { tab } = site;
    await tab.getByLabel("Search the hosts").fill("cz");
    await button("State", tab.getByRole("search")).click();
    await tab.getByRole("checkbox", { name: "Joined" }).check();
    await tab.keyboard.press("Escape");
    await button("Serial").click();
    await button("Serial").click();
    await tableNames(["w3", "w2", "w1"]);
    await tab.reload();
    await tableNames(["w3", "w2", "w1"]);
    expect(await tab.getByLabel("Search the hosts").inputValue()).toBe("cz");
  });

  test("a host's screen has the steps of explain, its facts and its history", async () => {
    const { lab, tab } = site;
    await visit("host?name=w10");
    const { findings } = JSON.parse((await lab.cli("explain", "w10", "-o", "json")).stdout);
    const blocker = findings.find(({ state }) => state === "blocked");
    await shows(
      region("Steps to joining"),
      `blocked at "${blocker.step}"`,
      blocker.remedy,
      ...findings.map(({ message }) => message),
    );

    const inventory = JSON.stringify({ vendor: MARKUP, model: "R\u202e650", memoryBytes: 2 ** 38 });
    await lab.admin.patch(`${MACHINES}/w1`, {
      metadata: { annotations: { "rollcall.internal/inventory": inventory } },
    });
    await visit("host?name=w1");
    const { status } = await lab.hostObject("w1");
    await shows(region("Steps to joining"), "Nothing blocks w1");
    await shows(region("Identity and proof"), status.keyFingerprint, "Admitted by Serial");
    await shows(region("Hardware"), "CZ0001", `${MARKUP} R?650`, "256 GiB");
    await shows(region("Addresses"), status.addresses[0]);
    await shows(region("Certificates"), /Client certificate ends.*in 29d.*Serving certificate ends/);
    await shows(region("Node labels and taints"), "node-role.kubernetes.io/worker role Worker");
    await shows(region("History"), "Admitted");
    expect(await tab.locator("main img").count()).toBe(0);
    await expectAccessible();

    await visit("host?name=w404");
    await shows(tab.getByRole("main"), "never heard from w404");
  });

  test("a pool shows a member going down, and its standby taking over", async () => {
    const { lab, tab } = site;
    const selector = { matchExpressions: [{ key: "rollcall.internal/rack", operator: "Exists" }] };
    const roles = [{ name: "ingress", selector, spreadTopology: "PerRack", count: { active: 1, standby: 1 } }];
    await lab.admin.create(POOLS, hostPool("edge", { roles }));
    await visit("pools");
    const members = (state: string) => tab.getByRole("list", { name: `${state} in role ingress` });
    await shows(members("Active"), "w1");
    await shows(members("Standby"), "w3");

    await lab.markUnreachable("w1");
    await shows(members("Active"), "w1 went down");
    await shows(region("Pool edge"), "Not ready", "MemberDown");
    await expectAccessible();
    await lab.admin.patch(`${POOLS}/edge`, { spec: { failover: { after: "1s" } } });
    await shows(members("Active"), /^w3$/);
    await shows(region("Pool edge"), /Recent moves.*Promoted/);
    await lab.admin.delete(`${POOLS}/edge`);
    await heading("No pools");
  });

  test("the keyboard alone gets from the top to a host, and into and out of an action", async () => {
    const { tab } = site;
    const focused = () =>
      tab.evaluate(() => (document.activeElement as HTMLElement).title || document.activeElement?.textContent);
    async function tabTo(name: string): Promise<void> {
      for (let presses = 0; presses < 20 && !(await focused())?.startsWith(name); presses++)
        await tab.keyboard.press("Tab");
      expect(await focused()).toMatch(new RegExp(`^${name}`));
    }
    await visit("overview");
    await tabTo("Joined");
    await tab.keyboard.press("Enter");
    await heading("Racks");
    await tabTo("w1: ");
    for (const [key, name] of Object.entries({ ArrowRight: /^w2/, ArrowDown: /^w3/ })) {
      await tab.keyboard.press(key);
      expect(await focused()).toMatch(name);
    }
    await tab.keyboard.press("Enter");
    await heading(/^w3$/);
    await tabTo("Actions");
    await tab.keyboard.press("Enter");
    await eventually(async () => expect(await focused()).toMatch(/^Approve/));
    await tab.keyboard.press("ArrowDown");
    await tab.keyboard.press("Enter");
    await heading("Replace w3");
    await tab.keyboard.press("Escape");
    await eventually(async () => expect(await focused()).toBe("Actions"));
  });

  test("in a narrow window and the dark theme, nothing spills over and all stays accessible", async () => {
    const { tab } = site;
    const background = () => tab.locator(".pf-v6-c-page").evaluate((page) => getComputedStyle(page).backgroundColor);
    const light = await background();
    await tab.setViewportSize({ width: 360, height: 800 });
    await tab.emulateMedia({ colorScheme: "dark" });
    await eventually(async () => expect(await background()).not.toBe(light));
    const places = { overview: "Bring-up", racks: "Table of the fleet", asking: "x9", "host?name=w2": "History" };
    for (const [place, part] of Object.entries(places)) {
      await visit(place);
      await region(part).waitFor();
      const spill = await tab
        .locator("html, main")
        .evaluateAll((all) => all.map((box) => box.scrollWidth - box.clientWidth));
      expect(spill, place).toEqual([0, 0]);
      await expectAccessible();
    }
    await button("Navigation").click();
    await tab.getByRole("link", { name: "Pools" }).click();
    await heading("No pools");

    await button("Switch to the light theme").click();
    expect(await background()).toBe(light);
    await tab.setViewportSize(WINDOW);
  });
}
