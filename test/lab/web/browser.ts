/** `rollcall ui` from the built bundles, and a real Chromium to look at it. */
import assert from "node:assert/strict";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { rollcallCommand } from "../cluster/rollcall.ts";
import { type LabProcess, type ProcessOptions, startProcess } from "../support/processes.ts";
import { findProgram } from "../support/requirements.ts";

export interface Ui {
  readonly process: LabProcess;
  /** With its token. */
  readonly url: string;
  readonly origin: string;
  readonly token: string;
}

export async function startUi(kubeconfig: string, flags = ["--no-open"], options?: ProcessOptions): Promise<Ui> {
  const process = startProcess(rollcallCommand("ui", `--kubeconfig=${kubeconfig}`, ...flags), options);
  const [url, origin, token] = await process.waitForOutput(/^(http:\S+)\/\?token=(\S+)$/m, { intervalMs: 10 });
  return { process, url, origin: origin!, token: token! };
}

const UNWANTED_FEATURES = [
  // Each new window would load its address bar's menus as web pages, which costs more CPU than our page does.
  ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI"],
  // Chromium reads only the last such list, so this one repeats what we need of Playwright's.
  ["DestroyProfileOnBrowserClose", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding"],
].flat();

export function startBrowser(): Promise<Browser> {
  const executablePath = findProgram("chromium");
  assert.ok(executablePath, "chromium is not on the PATH");
  // No name resolves, so neither the page nor the browser can reach anything but loopback.
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath, args: [...args, `--disable-features=${UNWANTED_FEATURES.join()}`] });
}

export interface Tab extends Page {
  /** Uncaught errors, breaches of the content security policy, and requests to another server. */
  readonly faults: string[];
  /** Leaves the page for that of another run of the command. */
  open(ui: Ui, place: string): Promise<void>;
}

/** `place` is what follows the `#/` of the URL. */
export async function openTab(browser: Browser, ui: Ui, place = "", options: BrowserContextOptions = {}): Promise<Tab> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, reducedMotion: "reduce", ...options });
  const faults: string[] = [];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  const origins = new Set<string>();
  page.on("request", (request) => origins.has(new URL(request.url()).origin) || faults.push(request.url()));
  const open = async ({ origin, url }: Ui, at: string) => {
    origins.add(origin);
    await page.goto(`${url}#/${at}`);
  };
  await open(ui, place);
  return Object.assign(page, { faults, open });
}

export async function goTo(tab: Page, place: string): Promise<void> {
  await tab.evaluate((hash) => location.assign(hash), `#/${place}`);
}

/** What axe finds against WCAG 2.2 AA and its own best practices, as one line for each element. */
export async function barriersOn(tab: Page): Promise<string[]> {
  if (!(await tab.evaluate(() => "axe" in globalThis))) await tab.evaluate(axe.source);
  const violations: axe.Result[] = await tab.evaluate(async () => {
    await Promise.allSettled(
      document
        .getAnimations()
        .flatMap((each) => (each.effect?.getTiming().iterations === Infinity ? [] : each.finished)),
    );
    const options = { resultTypes: ["violations"], preload: false, rules: { "target-size": { enabled: true } } };
    return (await (globalThis as any).axe.run(options)).violations;
  });
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
}
