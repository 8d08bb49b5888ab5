/** The page of `rollcall ui` with a large fleet, in Chromium. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Browser, Page } from "playwright-core";
import { inParallel } from "../src/runtime/parallel.ts";
import { HOSTS } from "../test/lab/cluster/paths.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { startBrowser, startUi } from "../test/lab/web/browser.ts";
import { addressOf, type Figure, figure, median, millisecondsOf, range, residentMiB } from "./measure.ts";

const ROUNDS = 5;

export async function measureWeb(lab: Pick<Rollcall, "admin" | "cluster">, size: number): Promise<Figure[]> {
  const browser = await startBrowser();
  try {
    return [...(await firstViews(lab, browser, size)), ...(await inUse(lab, browser, size))];
  } finally {
    await browser.close();
  }
}

const newTab = (browser: Browser) => browser.newPage({ viewport: { width: 1440, height: 900 } });
const inTurn = <T>(work: (round: number) => Promise<T>) => inParallel(range(ROUNDS), work, 1);

/** Resolves once the page has this many such elements, and has drawn the frame that shows them. */
function drawn(tab: Page, selector: string, count = 1): Promise<void> {
  return tab.evaluate(
    async ([selector, count]) => {
      do await new Promise(requestAnimationFrame);
      while (document.querySelectorAll(selector).length < count);
      await new Promise((resolve) => setTimeout(resolve));
    },
    [selector, count] as const,
  );
}

async function firstViews(lab: Parameters<typeof measureWeb>[0], browser: Browser, size: number): Promise<Figure[]> {
  const floor = await inTurn(() => millisecondsOf(() => lab.admin.get(`${HOSTS}?resourceVersion=0`)));
  const figures = [figure(`One list of ${size} Hosts, parsed: floor`, median(floor), "ms")];
  const screens = { overview: [".rc-count", 6], racks: [".rc-tiles > a", size] } as const;
  for (const [screen, [selector, count]] of Object.entries(screens)) {
    const runs = await inTurn(async () => {
      const tabs = [await newTab(browser), await newTab(browser)];
      const show = async (tab: Page) => {
        await tab.goto(`${ui.url}#/${screen}`, { waitUntil: "commit" });
        await drawn(tab, selector, count);
      };
      const began = performance.now();
      const ui = await startUi(lab.cluster.adminKubeconfig);
      await show(tabs[0]!);
      const cold = performance.now() - began;
      await tabs[0]!.close();
      const warm = await millisecondsOf(() => show(tabs[1]!));
      await Promise.all([tabs[1]!.close(), ui.process.stop()]);
      return { cold, warm };
    });
    figures.push(
      figure(`First view of ${screen}, from the start of rollcall ui`, median(runs.map(({ cold }) => cold)), "ms"),
      figure("  in a new tab, once the command is running", median(runs.map(({ warm }) => warm)), "ms"),
    );
  }
  return figures;
}

async function inUse(lab: Parameters<typeof measureWeb>[0], browser: Browser, size: number): Promise<Figure[]> {
  const [ui, tab] = await Promise.all([startUi(lab.cluster.adminKubeconfig), newTab(browser)]);
  await tab.goto(`${ui.url}#/overview`);
  await tab.getByText(/^Checked/).waitFor({ timeout: 120_000 });
  await tab.getByRole("link", { name: "Racks", exact: true }).click();
  await drawn(tab, ".rc-tiles > a", size);
  // The Nodes are listed in the background after the first view.
  await sleep(10_000);

  // Letter by letter, as a person types and takes back. The short ones match most of the fleet.
  const typed = (text: string) => range(text.length, 1).map((length) => text.slice(0, length));
  const texts = [`h${size - 1}`, `SN${size >> 1}`, addressOf(size >> 2)].flatMap((text) => [...typed(text), ""]);
  const searches = await inParallel(texts, (text) => sleep(150).then(() => searchMs(tab, text)), 1);

  const changes = await inTurn(async (round) => {
    await sleep(700);
    const name = `h${round + 1}`;
    const block = (blocked: true | null) => lab.admin.patch(`${HOSTS}/${name}`, { spec: { blocked } });
    const ms = await millisecondsOf(() => Promise.all([block(true), drawn(tab, `a[title^="${name}: Blocked"]`)]));
    await block(null);
    return ms;
  });
  const memory = residentMiB(ui.process, "VmHWM");
  await ui.process.stop();
  return [
    figure(`A search, from the key to the drawn table and picture: median of ${texts.length}`, median(searches), "ms"),
    figure("  the slowest", Math.max(...searches), "ms"),
    figure(`A change, from the start of the write to its tile: median of ${ROUNDS}`, median(changes), "ms"),
    figure("  the slowest", Math.max(...changes), "ms"),
    figure("Memory of rollcall ui, peak", memory, "MiB"),
  ];
}

/** Timed inside the page, so that the way to the browser and back does not count. */
async function searchMs(tab: Page, text: string): Promise<number> {
  const timer = await tab.evaluateHandle(() => ({
    done: new Promise<number>((resolve) => {
      const status = document.querySelector('[aria-label="Hosts shown"]')!;
      const onInput = ({ timeStamp, target }: Event) => {
        const isFiltered = (target as HTMLInputElement).value !== "";
        requestAnimationFrame(() => {
          const isCurrent = status.textContent.includes(" of ") === isFiltered;
          setTimeout(() => resolve(isCurrent ? performance.now() - timeStamp : Infinity));
        });
      };
      addEventListener("input", onInput, { once: true, capture: true });
    }),
  }));
  await tab.locator('input[aria-label="Search the hosts"]').fill(text);
  return timer.evaluate(({ done }) => done);
}
