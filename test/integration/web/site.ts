import { once } from "node:events";
import { request } from "node:http";
import type { Locator } from "playwright-core";
import { expect } from "vitest";
import { startCluster } from "../../lab/cluster/cluster.ts";
import { Rollcall } from "../../lab/cluster/rollcall.ts";
import type { LabHost } from "../../lab/hosts/rollcall-host.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { barriersOn, goTo, openTab, startBrowser, startUi, type Tab, type Ui } from "../../lab/web/browser.ts";

/** An administrator's page, on a cluster that starts without Rollcall. */
export const site = { hosts: {} } as {
  lab: Rollcall;
  ui: Ui;
  tab: Tab;
  hosts: Record<string, LabHost>;
};

/** Wide enough for the sidebar, and no larger, because the CPU draws every pixel. */
export const WINDOW = { width: 1280, height: 720 };

export async function startSite(): Promise<void> {
  const [cluster, browser] = await Promise.all([startCluster(), startBrowser()]);
  site.lab = new Rollcall(cluster);
  site.lab.onStop(() => browser.close());
  site.ui = await uiFor(cluster.adminKubeconfig);
  site.tab = await openTab(browser, site.ui, "", { viewport: WINDOW });
}

export async function uiFor(...args: Parameters<typeof startUi>): Promise<Ui> {
  const ui = await startUi(...args);
  site.lab.onStop(() => ui.process.stop());
  return ui;
}

/** Unlike `fetch`, this sends the Host header that it is given. It always goes to the page's own server. */
export async function call(path: string, headers: object = {}, body?: unknown) {
  const authorization = `Bearer ${site.ui.token}`;
  const options = { path, method: body === undefined ? "GET" : "POST", headers: { authorization, ...headers } };
  const outgoing = request(site.ui.origin, { ...options, agent: false });
  outgoing.end(typeof body === "object" ? JSON.stringify(body) : body);
  const [response] = await once(outgoing, "response");
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    // The feed never ends, and its first line holds all that is known.
    if (path === "/api/live" && text.endsWith("\n")) break;
  }
  return { status: response.statusCode, headers: response.headers, body: text };
}

/** Points the one tab, and `call`, at another run of the command. A second tab would cost a second window. */
export async function turnTo(ui: Ui, place: string): Promise<void> {
  site.ui = ui;
  await site.tab.open(ui, place);
}

export const visit = (place: string) => goTo(site.tab, place);
export const heading = (name: string | RegExp) => site.tab.getByRole("heading", { name }).waitFor();
export const region = (name: string) => site.tab.getByRole("region", { name, exact: true });
export const button = (name: string | RegExp, within: Locator | Tab = site.tab) =>
  within.getByRole("button", { name, exact: true });

/** Waits until the element's text, with its spaces evened out, has all of these. */
export function shows(locator: Locator, ...parts: (string | RegExp)[]): Promise<void> {
  return eventually(async () => {
    const text = (await locator.innerText()).replace(/\s+/g, " ");
    for (const part of parts) expect(text).toMatch(part);
  });
}

export function tableNames(expected: string[]): Promise<void> {
  const links = region("Table of the fleet").getByRole("link");
  return eventually(async () => expect(await links.allInnerTexts()).toEqual(expected));
}

export async function expectAccessible(): Promise<void> {
  expect(await barriersOn(site.tab)).toEqual([]);
}

/** Agrees to the plan in the open dialog, waits for a report with these parts, and closes it. */
export async function agree(verb: string, ...reported: (string | RegExp)[]): Promise<void> {
  const dialog = site.tab.getByRole("dialog");
  await button(verb, dialog).click();
  await shows(dialog, ...reported);
  await button("Done", dialog).click();
}

export function upload(name: string, text: string): Promise<void> {
  return site.tab.getByLabel("Inventory file").setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
}
