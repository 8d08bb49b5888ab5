import { expect, test } from "vitest";
import { LabBmc } from "../../lab/bmc/bmc.ts";
import { createBmcSecret } from "../../lab/bmc/secrets.ts";
import { HOSTS } from "../../lab/cluster/paths.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { agree, button, call, expectAccessible, region, shows, site, tableNames, upload, visit } from "./site.ts";

async function begin(action: string): Promise<void> {
  await button(/^Actions/).click();
  await site.tab.getByRole("menuitem", { name: new RegExp(`^${action}`) }).click();
}

/** The open dialog must show, line for line, what the command prints in a dry run. */
async function expectPlanOf(...command: string[]): Promise<void> {
  const { stdout, exitCode } = await site.lab.cli(...command, "--dry-run");
  expect([exitCode, stdout]).toEqual([0, expect.stringContaining("Rollcall will:")]);
  const timeless = (plan: string) => plan.trimEnd().replace(/until \S+Z/, "until then");
  await eventually(async () => expect(timeless(await region("Plan").textContent())).toBe(timeless(stdout)));
}

const PODS = "/api/v1/namespaces/default/pods";

export function actions(): void {
  test("approve lets in the one of two rivals that was picked", async () => {
    const { lab, tab } = site;
    await visit("asking");
    const cells = (field: RegExp) => region("x9").getByRole("row", { name: field }).getByRole("cell");
    await shows(region("x9"), "SECOND9");
    const column = (await cells(/^Serial/).allInnerTexts()).indexOf("SECOND9");
    const key = await cells(/^Key/).nth(column).innerText();
    await button("Approve this key", region("x9")).nth(column).click();
    await expectPlanOf("approve", "x9", "--fingerprint", key);
    await expectAccessible();
    await button("Cancel").click();
    expect(await lab.hostObject("x9")).toBeUndefined();

    await button("Approve this key", region("x9")).nth(column).click();
    await agree("Approve", "Approved x9");
    expect((await lab.hostObject("x9")).spec.approval).toMatchObject({ keyFingerprint: key, by: "system:admin" });
    expect(await tab.getByRole("dialog").count()).toBe(0);
  });

  test("confirming the pinned key ends a contest", async () => {
    await button("Confirm this key", region("w2")).click();
    await agree("Approve", "Approved w2");
    await visit("host?name=w2");
    await shows(region("Steps to joining"), "Nothing blocks w2");
  });

  test("block and undo act on a selection, less what a filter hides", async () => {
    const { lab, tab } = site;
    const blocks = () =>
      Promise.all(["w2", "w3", "w10"].map(async (name) => !!(await lab.hostObject(name)).spec.blocked));
    await visit("racks");
    for (const name of ["w2", "w3", "w10"]) await tab.getByLabel(`Select ${name}`, { exact: true }).check();
    await button("r2").click();
    await tableNames(["w3", "w10"]);
    await begin("Block");
    await expectPlanOf("block", "w3", "w10");
    await tab.getByLabel("Leave its Node and pods running").check();
    await expectPlanOf("block", "w3", "w10", "--keep-running");
    await agree("Block", "Blocked w3", "Blocked w10");
    expect(await blocks()).toEqual([false, true, true]);
    await tab.getByRole("link", { name: /^w3: Blocked/ }).waitFor();

    await begin("Unblock");
    await expectPlanOf("block", "w3", "w10", "--undo");
    await agree("Unblock", "w10 is unblocked");
    expect(await blocks()).toEqual([false, false, false]);
  });

  test("replace refuses a Ready node as the command does, and goes ahead when it is forced", async () => {
    const { lab, tab } = site;
    await visit("host?name=w3");
    await begin("Replace");
    await shows(tab.getByRole("dialog"), "This cannot be done", "Node w3 is Ready");
    expect(await button("Replace").isDisabled()).toBe(true);
    await tab.getByLabel("Serial of the new hardware").fill("cz9003");
    await tab.getByLabel("Go ahead even if the Node is Ready").check();
    await agree("Replace", "replacement of w3");
    expect((await lab.hostObject("w3")).spec.replacement).toMatchObject({ serial: "CZ9003" });
    await shows(region("History"), "Replaced by system:admin");
  });

  test("power pins a new BMC only when agreed to, and then reads and switches it", async () => {
    const { lab } = site;
    const bmc = await LabBmc.start({ serial: "CZ0010" });
    lab.onStop(() => bmc.stop());
    await createBmcSecret(lab);
    await lab.admin.patch(`${HOSTS}/w10`, { spec: { bmc: { address: bmc.spec.address } } });
    await visit("host?name=w10");
    await shows(region("Power"), "Not pinned yet");
    expect(bmc.connections).toBe(0);

    await button("Read the power").click();
    await shows(region("Plan"), `trust the certificate ${bmc.spec.certificateFingerprint}`);
    await agree("Read the power", "w10 is On.");
    await button("Off").click();
    await expectPlanOf("power", "w10", "off");
    expect(bmc.resets).toEqual([]);
    await agree("Power off", "w10 is Off.");
    expect(bmc.resets).toEqual(["GracefulShutdown"]);
    await button("Read the power").click();
    await shows(region("Power"), "w10 is Off.");
  });

  test("a plan that the cluster has outdated is not carried out", async () => {
    const { lab } = site;
    await visit("racks");
    await button("Apply an inventory").click();
    await upload("hosts.csv", "name,serial,role,rack\nw2,CZ0002,Worker,r1\n");
    await shows(region("Plan"), "role: Infra -> Worker");
    await shows(region("Warnings"), "This affects hosts that are in use");
    await lab.admin.patch(`${HOSTS}/w2`, { spec: { role: "APIServer" } });
    await agree("Apply", "the cluster changed while you were asked");
    expect((await lab.hostObject("w2")).spec.role).toBe("APIServer");
  });

  test("block and remove can drain first, and the power can be cut", async () => {
    const steps = [
      ["block", "w1", { drain: true }, "cordon Node w1"],
      ["remove", "w2", { drain: true }, "cordon Node w2"],
      ["powerOff", "w10", { force: true }, "cut the power of w10"],
      ["powerCycle", "w10", { force: true }, /cut the power of w10.*switch w10 on/],
    ] as const;
    await site.lab.admin.patch(`${HOSTS}/w2`, { spec: { role: "Infra" } });
    for (const [action, name, wishes, step] of steps) {
      expect((await call("/api/plan", {}, { action, names: [name], wishes })).body).toMatch(step);
    }
  });

  test("replace drains the Node and then cuts the power, but refuses while a pod would be lost", async () => {
    const { lab, tab } = site;
    const bmc = await LabBmc.start({ serial: "CZ0002", uuid: (await lab.hostObject("w2")).status.identity.uuid });
    lab.onStop(() => bmc.stop());
    const { address, certificateFingerprint } = bmc.spec;
    await lab.admin.patch(`${HOSTS}/w2`, { spec: { bmc: { address, certificateFingerprint } } });
    const spec = { nodeName: "w2", containers: [{ name: "c", image: "none" }], automountServiceAccountToken: false };
    await lab.admin.create(PODS, { metadata: { name: "db" }, spec });
    async function choose(): Promise<void> {
      await begin("Replace");
      for (const choice of ["Drain the Node first", "Force the old hardware off"]) await tab.getByLabel(choice).check();
    }
    await visit("host?name=w2");
    await choose();
    const dialog = tab.getByRole("dialog");
    await shows(dialog, "This cannot be done", "no controller would start default/db again");
    expect(await button("Replace", dialog).isDisabled()).toBe(true);
    await button("Cancel", dialog).click();

    const { uid } = (await lab.node("w1")).metadata;
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name: "w1", uid, controller: true }];
    await lab.admin.patch(`${PODS}/db`, { metadata: { ownerReferences } });
    await choose();
    await shows(region("Plan"), /cordon Node w2.*cut the power of w2/);
    await expectPlanOf("replace", "w2", "--drain", "--power-off");
    await button("Replace", dialog).click();
    await eventually(async () => expect((await lab.admin.get(`${PODS}/db`)).metadata.deletionTimestamp).toBeDefined());
    await tab.keyboard.press("Escape");
    expect(await button("Cancel", dialog).isDisabled()).toBe(true);
    expect([bmc.resets, (await lab.node("w2")).spec.unschedulable]).toEqual([[], true]);

    await lab.admin.request("DELETE", `${PODS}/db`, { gracePeriodSeconds: 0 });
    await shows(dialog, "The plan was carried out", "w2 is Off.", "replacement of w2");
    expect(bmc.resets).toEqual(["ForceOff"]);
    await button("Done", dialog).click();
  });

  test("remove takes the host off the page", async () => {
    await visit("racks");
    await site.tab.getByLabel("Select w10").check();
    await begin("Remove");
    await expectPlanOf("remove", "w10");
    await agree("Remove", "Removed w10");
    expect(await site.lab.hostObject("w10")).toBeUndefined();
    await tableNames(["w1", "w2", "w3", "x9"]);
  });
}
