/** The server of `rollcall ui`, asked as the page asks it. */
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually } from "../../lab/support/eventually.ts";
import { startUi } from "../../lab/web/browser.ts";
import type { Scene } from "./scene.ts";

async function open({ kubeconfig }) {
  const { process, origin, token } = await startUi(kubeconfig);
  onTestFinished(async () => {
    await process.stop();
  });
  const headers = { authorization: `Bearer ${token}`, origin, "content-type": "application/json" };
  const page = {
    /** Everything that the server has sent. */
    text: "",
    sections: {},
    rows: {},
    async ask(path, body?) {
      const sent = body && { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) };
      const response = await fetch(`${origin}/api/${path}`, { headers, ...sent });
      const text = await response.text();
      page.text += text;
      return { status: response.status, ...JSON.parse(text) };
    },
  };
  async function follow() {
    const { body } = await fetch(`${origin}/api/live`, { headers });
    let rest = "";
    for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
      page.text += chunk;
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      for (const { sections, rows } of lines.filter(Boolean).map((line) => JSON.parse(line))) {
        Object.assign(page.sections, sections);
        for (const row of rows) page.rows[row.name] = row;
      }
    }
  }
  // It ends with an error when the server is stopped.
  follow().catch(() => undefined);
  const read = { value: expect.anything() };
  const whole = { link: { state: "live" }, unseen: [], checkup: read, claims: read, pools: read, access: {} };
  await eventually(() => expect(page.sections).toMatchObject(whole));
  return page;
}

export function pageSuite(scene: Scene): void {
  describe("the page", () => {
    test("shows a viewer the fleet without a serial or an action, and live what an operator does on its own", async () => {
      const [viewer, operator] = await Promise.all([open(scene.viewer), open(scene.operator)]);
      expect(viewer.sections.access).toMatchObject({ actions: [], seesProofs: false });
      expect(operator.sections.access.actions).toEqual(
        expect.arrayContaining(["approve", "remove", "apply", "powerOff"]),
      );
      await eventually(() => expect(Object.keys(viewer.rows).sort()).toEqual(Object.keys(operator.rows).sort()));
      for (const page of [viewer, operator]) {
        expect(page.rows.mistyped).toMatchObject({ state: "Listed", trouble: "Refused" });
        const read = { value: expect.anything() };
        expect(await page.ask("host?name=mistyped")).toMatchObject({ status: 200, steps: read, history: read });
      }

      const approve = { action: "approve", names: ["mistyped"], wishes: {} };
      expect(await viewer.ask("plan", approve)).toMatchObject({ status: 403 });
      expect(await viewer.ask("inventory?file=a.csv", "name,serial\nnew2,NEW456\n")).toMatchObject({ status: 403 });
      const block = { action: "block", names: ["mistyped"], wishes: {} };
      const plans = [operator.ask("plan", block), operator.ask("inventory?file=a.csv", "name,serial\nnew2,NEW456\n")];
      for (const { id } of await Promise.all(plans)) {
        expect(await operator.ask("carry-out", { id })).toMatchObject({ status: 200, failures: [] });
      }
      await eventually(() =>
        expect(viewer.rows).toMatchObject({ mistyped: { state: "Blocked" }, new2: { state: "Listed" } }),
      );

      const proofs = /TYPO123|ASKING-MISTYPED|NEW456|LAB1\d\d\d|02:00:5e:10:00:99/gi;
      expect(operator.text.match(proofs)).toEqual(expect.arrayContaining(["TYPO123", "ASKING-MISTYPED", "NEW456"]));
      expect(viewer.text.match(proofs)).toBeNull();
    });
  });
}
