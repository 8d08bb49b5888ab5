import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { machineConfig, type MachineConfigOptions } from "../../src/install/manifests/machine-config.ts";
import type { Json } from "../lab/cluster/client.ts";
import { mustRun } from "../lab/support/processes.ts";

const paths = ["systemd", "machineconfig"].flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`));
const templates = Object.fromEntries(paths.map((path) => [path, readFileSync(path, "utf8")]));
const agentBundle = Array.from({ length: 5000 }, (_, line) => `console.log(\`\${pool} é ${line ** 2}\`);\n`).join("");

function render(options: Partial<MachineConfigOptions> = {}): Json {
  return machineConfig({ pool: "worker", image: "registry.example.test/node:24", agentBundle, templates, ...options });
}

function bytesOf({ spec }: Json, path: string): Buffer {
  const { source } = spec.config.storage.files.find((file: Json) => file.path === path).contents;
  return Buffer.from(source.replace("data:;base64,", ""), "base64");
}

const textOf = (config: Json, path: string) => String(gunzipSync(bytesOf(config, path)));
const unitNames = ({ spec }: Json): string[] => spec.config.systemd.units.map((unit: Json) => unit.name);
const filePaths = ({ spec }: Json): string[] => spec.config.storage.files.map((file: Json) => file.path);

test("a pool's MachineConfig is Ignition 3.2.0 with files and units only", () => {
  const { metadata, spec } = render({ pool: "infra" });
  expect(metadata).toMatchObject({
    name: "99-infra-rollcall",
    labels: { "machineconfiguration.openshift.io/role": "infra" },
  });
  expect(spec).toEqual({
    config: {
      ignition: { version: "3.2.0" },
      storage: { files: expect.any(Array) },
      systemd: { units: expect.any(Array) },
    },
  });
});

test("modes are numbers, and only the scripts can be run", () => {
  for (const { path, mode } of render().spec.config.storage.files) {
    expect(mode).toBe(path.startsWith("/usr/local/bin/") ? 0o755 : 0o644);
  }
});

test("the bundle and every file in systemd/ reach a worker unchanged", () => {
  const worker = render();
  expect(textOf(worker, "/usr/local/lib/rollcall/agent.js")).toBe(agentBundle);
  for (const name of readdirSync("systemd")) {
    const unit = worker.spec.config.systemd.units.find((each: Json) => each.name === name);
    expect(unit?.contents ?? textOf(worker, `/usr/local/bin/${name}`)).toBe(templates[`systemd/${name}`]);
  }
});

test.each(["master", "arbiter"])("the %s pool has nothing that serves a new worker", (pool) => {
  const shipped = (config: Json) => [...unitNames(config), ...filePaths(config)];
  expect(shipped(render({ pool }))).toEqual(shipped(render()).filter((name) => !/gate|hostname|pull/.test(name)));
  expect(unitNames(render())).toContain("rollcall-gate.service");
});

test("the bytes depend on neither the clock, the platform nor line endings", () => {
  // A new value means that an update of fflate would roll a new MachineConfig through every cluster.
  const digest = createHash("sha256").update(bytesOf(render(), "/usr/local/lib/rollcall/agent.js")).digest("hex");
  expect(digest).toMatchInlineSnapshot(`"21073ef6a8864b9b8d51d21e7e56f6ac7d454cd909a7adafb8efede8c53d78b8"`);

  const fromWindows = Object.entries(templates).map(([path, text]) => [path, text.replaceAll("\n", "\r\n")]);
  expect(JSON.stringify(render({ templates: Object.fromEntries(fromWindows) }))).toBe(JSON.stringify(render()));
});

test("an image, a path and a pool stay text", async () => {
  const nodePath = "/opt/it's $HOME `id` ${image} $& \\n\n/node";
  const config = render({ pool: "0123", image: 'a"b', nodePath });
  const input = `${textOf(config, "/etc/rollcall/agent.env")}printf %s "$ROLLCALL_IMAGE|$ROLLCALL_NODE_PATH"`;
  expect(await mustRun(["sh"], { input })).toBe(`a"b|${nodePath}`);
  expect(config.metadata.labels["machineconfiguration.openshift.io/role"]).toBe("0123");
});

test("the NodeDisruptionPolicy covers exactly what is shipped, so that nothing reboots a node", () => {
  const { files, units } = (load(templates["machineconfig/node-disruption-policy.yaml"]!) as Json).spec
    .nodeDisruptionPolicy;
  expect(files.map((file: Json) => file.path)).toEqual(filePaths(render()));
  expect(units.map((unit: Json) => unit.name)).toEqual(unitNames(render()));
});
