import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { condaTool, kubernetesBinary } from "../lab/support/binaries.ts";
import { startCluster } from "../lab/cluster/cluster.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun, startProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";
import { Rollcall } from "../lab/cluster/rollcall.ts";

const CHECKOUT = join(import.meta.dirname, "../..");
/** The PATH of someone who has never seen the checkout. Its Node is the system's: in CI, Node 20. */
const SYSTEM_PATH = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes("node_modules"));
const NODES = { "the system's Node": [], "Node 24": [dirname(process.execPath)] };
const SOURCES = ["tarball", "git"];

let lab: Rollcall;
const scratch = (name: string) => join(lab.cluster.dir, name);

function environment(source: string, nodeFolders: string[] = []) {
  const fromNpmRun = Object.keys(process.env).filter((name) => /^npm_(?!config_(cache|registry)$)/.test(name));
  const PATH = [scratch(`${source}/bin`), ...nodeFolders, ...SYSTEM_PATH].join(delimiter);
  return { cwd: lab.cluster.dir, env: { ...Object.fromEntries(fromNpmRun.map((name) => [name, undefined])), PATH } };
}

/** Packing builds anew, so it works on a copy: other tests are running the checkout's bundles. */
async function installBothWays(): Promise<void> {
  const copy = scratch("copy");
  const files = await mustRun(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: CHECKOUT,
  });
  for (const file of files.split("\0").filter((each) => each && existsSync(join(CHECKOUT, each)))) {
    cpSync(join(CHECKOUT, file), join(copy, file));
  }
  const git = ["git", "-C", copy, "-c", "user.name=lab", "-c", "user.email=lab@example.test"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Copy"]]) await mustRun([...git, ...args]);
  symlinkSync(join(CHECKOUT, "node_modules"), join(copy, "node_modules"));

  // Tests have no network. `npm ci` has left the build tools in npm's cache.
  const install = (source: string, spec: string) =>
    mustRun(["npm", "install", "--global", "--offline", `--prefix=${scratch(source)}`, spec], environment(source));
  await Promise.all([
    install("git", `git+file://${copy}`),
    mustRun(["npm", "pack", copy], environment("tarball")).then(() =>
      install("tarball", scratch(`rollcall-${manifest.version}.tgz`)),
    ),
  ]);
}

beforeAll(async () => {
  lab = new Rollcall(await startCluster({ openshift: false }));
  await installBothWays();
}, 300_000);
afterAll(() => lab?.stop());

describe.each(SOURCES)("installed from %s", (source) => {
  test("it brings no other package", () => {
    expect(readdirSync(scratch(`${source}/lib/node_modules/rollcall`))).not.toContain("node_modules");
  });

  test.each(Object.entries(NODES))("it renders and runs the controller on %s", async (_, nodeFolders) => {
    const options = environment(source, nodeFolders);
    await mustRun(["rollcall", "render", "--dir=cluster"], options);
    if (source === SOURCES[0] && nodeFolders.length === 0) {
      await lab.cluster.createFromDirectory(scratch("cluster/openshift"));
    }
    const flags = ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--leader-elect=false"];
    const kubeconfig = `--kubeconfig=${await lab.controllerKubeconfig()}`;
    const controller = startProcess(["rollcall", "controller", kubeconfig, ...flags], options);
    lab.onStop(() => controller.stop("SIGKILL"));
    const name = `${source}-${nodeFolders.length}`;
    const address = `10.1.${SOURCES.indexOf(source)}.${nodeFolders.length + 1}`;
    await lab.createMachine(name, { "machine-node-linker.github.com/internal-ip": address });
    await eventually(async () => expect(await lab.addresses(name)).toContain(`InternalIP ${address}`));
    expect(await controller.stop()).toMatchObject({ exitCode: 0 });
  });
});

test("every build renders the same bytes on every Node", async () => {
  await mustRun(["rollcall", "render", "--dir=a"], environment("git"));
  await mustRun(["rollcall", "render", "--dir=b"], environment("tarball", NODES["Node 24"]));
  await mustRun(lab.cliCommand("render", `--dir=${scratch("c")}`));
  for (const other of ["b", "c"]) expect(await mustRun(["diff", "-rq", scratch("a"), scratch(other)])).toBe("");
});

test("--version and images print one line, and the help of the install commands has examples", async () => {
  const run = (...args: string[]) => mustRun(["rollcall", ...args], environment("tarball"));
  expect(await run("--version")).toBe(`${manifest.version}\n`);
  expect(await run("images")).toMatch(/^\S+\/nodejs-24-minimal:\S+\n$/);
  for (const command of [[], ["render"], ["install"], ["uninstall"], ["ignition"], ["inventory", "apply"]]) {
    expect(await run(...command, "--help")).toContain(`Examples:\n  ${["rollcall", ...command].join(" ")}`);
  }
});

describe("as a plugin", () => {
  async function exportThrough(client: string): Promise<unknown> {
    const args = ["rollcall", "inventory", "export", "-o", "json", "--kubeconfig", lab.cluster.adminKubeconfig];
    return JSON.parse(await mustRun([client, ...args], environment("tarball")));
  }
  test("of kubectl", async () => {
    expect(await exportThrough(await kubernetesBinary("kubectl"))).toMatchObject({ kind: "List" });
  });
  test.skipIf(lacks("conda"))("of oc", async () => {
    expect(await exportThrough(await condaTool("openshift-cli", "oc"))).toMatchObject({ kind: "List" });
  });
});

test("the package names what its bundles hold, with each licence, and the rendered files point there", async () => {
  const read = (path: string) => readFileSync(scratch(`tarball/lib/node_modules/rollcall/dist/${path}`), "utf8");
  const [notices, { components }] = [read("THIRD-PARTY-NOTICES.txt"), JSON.parse(read("sbom.cdx.json"))];
  const placesOf = (name: string) => components.find((each) => each.name === name)?.evidence.occurrences;
  for (const name of ["systeminformation", "@kubernetes/client-node", "node-cron", "winston"]) {
    expect(placesOf(name), name).toContainEqual({ location: "dist/agent.js" });
    expect(notices).toContain(`\n${name} ${manifest.devDependencies[name]} (`);
  }
  expect(placesOf("react")).toEqual([{ location: "dist/page/main.js" }]);
  expect(placesOf("vitest")).toBeUndefined();
  expect(notices.match(/Permission is hereby granted/g).length).toBeGreaterThan(components.length / 2);

  await mustRun(["rollcall", "render", "--dir=notices"], environment("tarball"));
  const pointing = await mustRun(["grep", "-rl", "THIRD-PARTY-NOTICES", scratch("notices")]);
  expect(pointing.match(/(?<=-)(machineconfig|configmap)(?=_)/g).toSorted()).toEqual([
    "configmap",
    "machineconfig",
    "machineconfig",
  ]);
});
