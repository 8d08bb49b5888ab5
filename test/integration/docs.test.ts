/** Runs the docs' rollcall and oc commands as they are printed, and applies their YAML. */
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { blocks, commands, PAGES, read } from "../docs/markdown.ts";
import { LabBmc, PASSWORD } from "../lab/bmc/bmc.ts";
import { createObjects } from "../lab/cluster/manifests.ts";
import { HOSTS } from "../lab/cluster/paths.ts";
import { bundle, startRollcall } from "../lab/cluster/rollcall.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { pool, standIn } from "../lab/stand-ins/kinds.ts";
import { kubernetesBinary } from "../lab/support/binaries.ts";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess } from "../lab/support/processes.ts";

/** Programs that the lab lacks, commands that run this very suite, and those that need OLM or a real editor. */
const NOT_RUN =
  /^(openshift-install|coreos-installer|skopeo|tpm2_|podman|ssh|npm|git|FAULT_|FUZZ_|FORCE_|rollcall-agent|ns=|csv=|oc -n \$ns|oc edit|oc adm|oc -n rollcall logs)/;
/** These report on hosts that are still out, or on a cluster that is not well, and their exit code says so. */
const MAY_REPORT = { wait: 3, explain: 3, doctor: 1, recover: 3 };

let lab, dir;
const shell = (line, input) => {
  const env = { PATH: `${dir}/bin:${process.env.PATH}`, HOME: dir, KUBECONFIG: lab.cluster.adminKubeconfig };
  return runProcess(["bash", "-o", "pipefail", "-c", line], { cwd: dir, env, input });
};

beforeAll(async () => {
  lab = await startRollcall({ render: ["--host-pools", "--machine-network=10.1.0.0/16"], controller: false });
  await lab.startController({ flags: ["--host-pools"] });
  await createObjects(lab.admin, [
    standIn("machineconfiguration.openshift.io/v1", "MachineConfigPool", "Cluster"),
    ...["master", "worker"].map((name) => pool(name, 3, [name])),
  ]);
  dir = await mkdtemp(join(lab.cluster.dir, "docs-"));
  // Nobody is here to answer a question or to press Ctrl-C, and no host is on its way.
  const rollcall = `#!/bin/sh
    case $1 in
      install | uninstall | approve | block | replace | remove | power) set -- "$@" --yes ;;
      wait | recover) set -- "$@" --timeout=1s ;;
    esac
    case $* in "inventory discover"*) exec < password; set -- "$@" --password-stdin --yes ;; esac
    case $* in *--watch*) stop="timeout --foreground --preserve-status 3" ;; esac
    exec $stop ${process.env.npm_node_execpath ?? process.execPath} ${bundle("rollcall")} "$@"`;
  await writeFiles(
    dir,
    { "bin/rollcall": rollcall, "bin/oc": `#!/bin/sh\nexec ${await kubernetesBinary("kubectl")} "$@"` },
    0o755,
  );
  await writeFiles(dir, {
    "hosts.csv": blocks("README.md", "csv")[0],
    "edge.yaml": blocks("docs/pools.md", "yaml")[0],
    "delivery.csv": "name,serial\nw11,CZ2041NEW2\n",
    "worker.ign": '{"ignition":{"version":"3.2.0"}}',
    ".ssh/cluster_ed25519": "a key",
    digest: `sha256:${"0".repeat(64)}`,
  });
  for (const folder of ["cluster", "gitops"]) await mkdir(join(dir, folder));
  await Promise.all([setScene(), setBmcScene()]);
});
afterAll(() => lab?.stop());

/** The hosts that docs/day-2.md speaks of, each in the state that its section starts from. */
async function setScene() {
  const hosts = Object.fromEntries(
    await Promise.all(
      ["w07", "w08", "w09", "w10", "w11", "w16"].map(async (hostname) => [
        hostname,
        await lab.joinedHost({ hostname }),
      ]),
    ),
  );
  for (const name of ["w07", "w08", "w11"]) await lab.markUnreachable(name);
  await hosts.w09.change({ serial: "NEWBOARD9" });
  await rm(join(hosts.w10.root, "var/lib/rollcall"), { recursive: true });
  await lab.admin.patch(`${HOSTS}/w16`, { metadata: { labels: { "rollcall.internal/rack": "r7" } } });
  const newcomers = await Promise.all(["w12", "w13", "w14", "w15"].map((hostname) => lab.host({ hostname })));
  await Promise.all([hosts.w09, hosts.w10, ...newcomers].map((host) => host.register()));
}

/** What docs/bmc.md starts from. */
async function setBmcScene() {
  const bmcs = await Promise.all(
    ["w21", "w22"].map((hostName) => LabBmc.start({ serial: `SN-${hostName}`, hostName })),
  );
  lab.onStop(() => bmcs.forEach((bmc) => bmc.stop()));
  process.env.NEW_FINGERPRINT = bmcs[0]!.fingerprint;
  await writeFiles(dir, {
    "bmcs.txt": `bmc,rack\n${bmcs.map(({ address }) => `${address},r7\n`).join("")}`,
    password: PASSWORD,
  });
}

// These two end by uninstalling, so they come last.
const LAST = ["docs/migration.md", "docs/install.md"];
// The walk-through has a cluster and a test of its own.
const APART = ["docs/day-2.md", "docs/cut-off.md", "docs/walk-through.md", ...LAST];
// The other pages need w07 as day-2.md leaves it, and cut-off.md blocks it.
const inOrder = ["docs/day-2.md", ...PAGES.filter((page) => !APART.includes(page)), "docs/cut-off.md"];

async function runCommandsOf(page) {
  for (const line of commands(page).filter((one) => !NOT_RUN.test(one))) {
    const { exitCode, stdout, stderr } = await shell(line);
    const allowed = [0, MAY_REPORT[line.split(" ")[1]]];
    expect(allowed.includes(exitCode) && !/^error/m.test(stderr), `${line}\n${stdout}${stderr}`).toBe(true);
  }
}

const hasCommands = (page) => commands(page).some((line) => !NOT_RUN.test(line));
test.each(inOrder.filter(hasCommands))("the commands of %s work", { timeout: 180_000 }, runCommandsOf);

test("the YAML of every page, and the example files, are accepted", async () => {
  const texts = [...PAGES.flatMap((page) => blocks(page, "yaml")), read("docs/examples/oauth2-proxy.yaml")];
  const inventories = [
    ...texts.filter((text) => !text.includes("apiVersion:")),
    ...PAGES.flatMap((page) => blocks(page, "csv")),
  ];
  expect(texts.length).toBeGreaterThanOrEqual(4);
  for (const text of inventories)
    expect(await shell("rollcall inventory check -", text), text).toMatchObject({ exitCode: 0 });
  for (const text of texts.filter((one) => one.includes("apiVersion:"))) {
    expect(await shell("oc apply --server-side --force-conflicts --validate=strict -f -", text), text).toMatchObject({
      exitCode: 0,
    });
  }
});

test.each(LAST)("the commands of %s work", { timeout: 120_000 }, async (page) => {
  await lab.controller.process.stop();
  // An uninstall takes the namespaces with it, and that takes the namespace controller a moment.
  await eventually(
    async () =>
      expect((await lab.admin.list("/api/v1/namespaces")).filter(({ status }) => status.phase !== "Active")).toEqual(
        [],
      ),
    { timeoutMs: 60_000 },
  );
  await runCommandsOf(page);
});
