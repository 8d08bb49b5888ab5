import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import * as names from "../../src/api/names.ts";
import { Metrics } from "../../src/controller/telemetry/metrics.ts";
import { PAGES, read, REPOSITORY } from "../docs/markdown.ts";
import { commandsPage, resourcesPage, troubleshootingPage } from "../docs/reference.ts";
import { bundle } from "../lab/cluster/rollcall.ts";

test.each([
  ["commands", commandsPage],
  ["resources", resourcesPage],
  ["troubleshooting", troubleshootingPage],
])("docs/%s.md is what the code says", async (name, write) => {
  await expect(await write()).toMatchFileSnapshot(`../../docs/${name}.md`);
});

test("the table of metrics has those that the controller serves, and no others", () => {
  const served = new Metrics({}).registry.getMetricsAsArray().map(({ name }) => name);
  const listed = [...read("docs/operations.md").matchAll(/^\| `(rollcall_\w+)/gm)].map(([, name]) => name);
  expect(new Set(listed)).toEqual(new Set(served));
});

test("every annotation is described", () => {
  const text = read("docs/architecture.md");
  expect(Object.values(names.ANNOTATIONS).filter((key) => !text.includes(`/${key.split("/")[1]}\``))).toEqual([]);
});

test.each(PAGES)("the links of %s lead somewhere", (page) => {
  const anchors = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const target = path === "" ? page : join(dirname(page), path);
    return !existsSync(join(REPOSITORY, target)) || (anchor !== undefined && !anchors(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README lists every page", () => {
  expect(PAGES.filter((page) => page !== "README.md" && !read("README.md").includes(`](${page})`))).toEqual([]);
});

test("the bundles are within the sizes that the docs promise", () => {
  expect(gzipSync(readFileSync(bundle("agent")), { level: 9 }).toString("base64").length).toBeLessThanOrEqual(
    175 * 1024,
  );
  expect(readFileSync(bundle("controller")).length).toBeLessThan(1024 * 1024);
});
