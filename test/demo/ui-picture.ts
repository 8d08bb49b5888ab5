// Draws the README's picture of the web page: `npm run build && npx node test/demo/ui-picture.ts docs/ui.png`.
import { openTab, startBrowser, startUi } from "../lab/web/browser.ts";
import { startShowcase } from "../lab/web/showcase.ts";

const lab = await startShowcase();
try {
  const [ui, browser] = await Promise.all([startUi(lab.cluster.adminKubeconfig), startBrowser()]);
  lab.onStop(() => Promise.all([ui.process.stop(), browser.close()]));
  const tab = await openTab(browser, ui, "racks?page=5", { viewport: { width: 1440, height: 900 } });
  await tab.getByRole("link", { name: "Node not Ready" }).waitFor();
  await tab.screenshot({ path: process.argv[2] });
} finally {
  await lab.stop();
}
