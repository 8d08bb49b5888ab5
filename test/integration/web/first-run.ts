import { expect, test } from "vitest";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { install } from "../../lab/cluster/rollcall.ts";
import { agree, button, expectAccessible, heading, region, shows, site, upload, visit } from "./site.ts";

const INVENTORY = `name,serial,role,rack,mac
w1,CZ0001,Worker,r1,
w2,CZ0002,Infra,r1,
w3,CZ0003,Worker,r2,
w10,CZ0010,Worker,r2,3c:ec:ef:12:34:56
`;

export function firstRun(): void {
  test("a cluster without Rollcall says so, and once it is installed, that it is empty", async () => {
    const { lab, tab } = site;
    await heading("Rollcall is not installed on this cluster");
    await shows(tab.getByRole("main"), "rollcall install");
    await expectAccessible();

    await install(lab.cluster, ["--host-pools", "--machine-network=10.1.0.0/16"]);
    await lab.policiesEnforced();
    await lab.startController({ flags: ["--host-pools"] });
    await heading("No hosts yet");
    for (const [place, title] of Object.entries({
      asking: "Nobody is asking",
      pools: "No pools",
      racks: "No hosts yet",
    })) {
      await visit(place);
      await heading(title);
    }
  });

  test("an inventory is planned first, a faulty one is refused with its cause, and a good one is applied", async () => {
    const dialog = site.tab.getByRole("dialog");
    await button("Apply an inventory").click();
    await upload("bad.csv", "name,serial,role\nw1,CZ0001,Wizard\n");
    await shows(dialog, "This cannot be done", /bad\.csv/, "Wizard");
    expect(await button("Apply", dialog).isDisabled()).toBe(true);

    await upload("hosts.csv", INVENTORY);
    await shows(region("Plan"), "4 hosts: 4 created", "host/w10 will be created");
    await expectAccessible();
    expect(await site.lab.admin.list(HOSTS)).toEqual([]);
    await agree("Apply", "host/w10 created");
    expect((await site.lab.hostObject("w2")).spec).toMatchObject({ role: "Infra", match: { serial: "CZ0002" } });
  });

  test("the overview follows a bring-up with no reload", async () => {
    const { lab, tab, hosts } = site;
    await visit("overview");
    const counts = tab.getByRole("list", { name: "Hosts by state" });
    await shows(counts, "Listed 4", "Joined 0");
    for (const n of [1, 2, 3]) hosts[`w${n}`] = await lab.host({ hostname: `w${n}`, serial: `CZ000${n}` });
    await Promise.all(Object.values(hosts).map((host) => host.join()));
    await shows(counts, "Listed 1", "Joined 3");
    await shows(tab.getByRole("main"), "3 of 4 listed hosts have joined");
    await region("Bring-up").getByRole("img", { name: "Now 4 listed, 3 admitted, 3 joined" }).waitFor();
  });
}
