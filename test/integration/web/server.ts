import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { bundle } from "../../lab/cluster/rollcall.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { call, site, uiFor } from "./site.ts";

const BLOCK = { action: "block", names: ["w1"], wishes: { keepRunning: true } };

export function server(): void {
  test("it listens on loopback and nowhere else", async () => {
    const port = Number(new URL(site.ui.origin).port).toString(16).toUpperCase().padStart(4, "0");
    const tables = await Promise.all(["tcp", "tcp6"].map((kind) => readFile(`/proc/net/${kind}`, "utf8")));
    const listening = [...tables.join().matchAll(new RegExp(`(\\w+):${port} \\w+:0000 0A`, "g"))];
    expect(listening.map(([, address]) => address)).toEqual(["0100007F"]);
  });

  test("every route needs the token, its own origin and its own Host header", async () => {
    const { port } = new URL(site.ui.origin);
    const { id } = JSON.parse((await call("/api/plan", {}, BLOCK)).body);
    const routes = {
      "/api/live": undefined,
      "/api/host?name=w1": undefined,
      "/api/check": {},
      "/api/plan": BLOCK,
      "/api/inventory": "name\nw5",
      "/api/carry-out": { id },
    };
    const refusals = [
      [401, { authorization: "" }],
      [401, { authorization: `Bearer ${"A".repeat(site.ui.token.length)}` }],
      [403, { host: `other.example.test:${port}` }],
      [403, { origin: "https://other.example.test" }],
      [403, { origin: "null" }],
      [403, { "sec-fetch-site": "same-site" }],
    ] as const;
    for (const [path, body] of Object.entries(routes)) {
      for (const [status, headers] of refusals) {
        expect.soft((await call(path, headers, body)).status, `${path} ${JSON.stringify(headers)}`).toBe(status);
      }
    }
    expect(await call("/", { host: `other.example.test:${port}` })).toMatchObject({ status: 403 });
    expect(await call("/api/host?name=w1", { host: `localhost:${port}` })).toMatchObject({ status: 200 });
    expect((await site.lab.hostObject("w1")).spec.blocked).toBeUndefined();
  });

  test("it serves the page's files and no others, under a policy that the browser enforces", async () => {
    const { headers } = await call("/", { authorization: "" });
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(headers["content-security-policy"]).not.toMatch(/unsafe|\*|data:/);
    for (const path of ["/web.js", "/../web.js", "/%2e%2e/package.json"]) expect((await call(path)).status).toBe(404);
    await expect(site.tab.evaluate(() => (document.createElement("p").innerHTML = "<b>"))).rejects.toThrow(
      /TrustedHTML/,
    );
    await eventually(() => expect(site.tab.faults.splice(0)).not.toEqual([]));
  });

  test("nothing of the kubeconfig's credential is sent to the browser", async () => {
    const sent = (await Promise.all([call("/api/host?name=w1"), call("/api/plan", {}, BLOCK), call("/api/live")]))
      .map(({ body }) => body)
      .join();
    expect(sent).toContain('"user":"system:admin"');
    const kubeconfig = await readFile(site.lab.cluster.adminKubeconfig, "utf8");
    const blobs = kubeconfig.match(/[\w+/]{200,}/g) ?? [];
    expect(blobs).toHaveLength(3);
    for (const part of ["BEGIN", ...blobs.map((blob) => blob.slice(100, 140))]) expect(sent).not.toContain(part);
  });

  test("a bad request is refused with its cause, and a plan is carried out only once", async () => {
    const refusal = (cause: RegExp) => ({ status: 400, body: expect.stringMatching(cause) });
    expect(await call("/api/plan", {}, "{")).toMatchObject(refusal(/Invalid JSON/));
    expect(await call("/api/plan", {}, { ...BLOCK, action: "reboot" })).toMatchObject(refusal(/action/));
    expect(await call("/api/plan", {}, { ...BLOCK, names: [] })).toMatchObject(refusal(/names/));
    expect(await call("/api/plan", {}, { ...BLOCK, names: ["w 1"] })).toMatchObject(refusal(/not a host name/));
    expect(await call("/api/inventory?file=big.csv", { "content-length": 2 ** 31 }, "")).toMatchObject(
      refusal(/big.csv is larger/),
    );
    const { id } = JSON.parse((await call("/api/plan", {}, BLOCK)).body);
    expect(await call("/api/carry-out", {}, { id })).toMatchObject({ status: 200 });
    expect(await call("/api/carry-out", {}, { id })).toMatchObject(refusal(/used or too old/));
  });

  test("the browser is started with a link that works once, and Ctrl-C ends the command", async () => {
    const folder = await mkdtemp(join(site.lab.cluster.dir, "bin-"));
    await writeFile(join(folder, "xdg-open"), '#!/bin/sh\necho "$1" > "$0.url"\n', { mode: 0o755 });
    const ui = await uiFor(site.lab.cluster.adminKubeconfig, [], {
      env: { PATH: folder + delimiter + process.env.PATH },
    });
    const link = await eventually(async () => new URL(await readFile(join(folder, "xdg-open.url"), "utf8")));
    expect([link.origin, link.href.includes(ui.token)]).toEqual([ui.origin, false]);
    expect((await fetch(link)).url).toBe(ui.url);
    expect((await fetch(link)).url).toBe(`${ui.origin}/`);
    expect(await ui.process.stop("SIGINT")).toMatchObject({ exitCode: 0, stdout: `${ui.url}\n` });
  });

  test("a port that is taken or is none, and a kubeconfig that is missing, each give one line", async () => {
    const run = (...flags: string[]) => site.lab.cli("ui", "--no-open", ...flags);
    const failure = (exitCode: number, cause: string) => ({
      exitCode,
      stdout: "",
      stderr: expect.stringMatching(`^error: .*${cause}.*\n$`),
    });
    expect(await run("--port", new URL(site.ui.origin).port)).toMatchObject(failure(2, "is in use"));
    expect(await run("--port", "65536")).toMatchObject(failure(2, "from 1 to 65535"));
    expect(await run("--kubeconfig", join(site.lab.cluster.dir, "absent"))).toMatchObject(
      failure(1, "cannot read the kubeconfig"),
    );
  });

  test("the bundle that every command loads holds neither the server nor the page", async () => {
    const [main, web, page] = await Promise.all(
      ["rollcall.js", "web.js", "page/main.js"].map((file) => readFile(join(bundle("rollcall"), "..", file), "utf8")),
    );
    const marks = [main, web, page].map((code) => ["/api/carry-out", "pf-v6-"].map((mark) => code.includes(mark)));
    expect(marks).toEqual([
      [false, false],
      [true, false],
      [false, true],
    ]);
  });
}
