import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CSRS, NODES } from "../lab/cluster/paths.ts";
import { rollcallCommand } from "../lab/cluster/rollcall.ts";
import { startSmallFleet } from "../lab/cluster/small-fleet.ts";
import { bootstrapClient } from "../lab/hosts/applicant.ts";
import { fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

let lab;
beforeAll(async () => (lab = await startSmallFleet()));
afterAll(() => lab?.stop());

test("a host that is only listed is not said to have a key, and a blocked one is not said to be admitted", async () => {
  await lab.list("w5", { match: { serial: "NEVER5" } });
  expect((await lab.cli("remove", "w5", "--yes")).stdout).toBe(
    "To remove w5, Rollcall will:\n  delete Host w5\nRemoved w5. Take it out of your inventory, and wipe the host if it ever joined.\n",
  );
  await (await lab.listedHost({ hostname: "w6" })).register();
  await lab.cli("block", "w6", "--keep-running");
  expect(await lab.cli("approve", "w6")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("w6 --undo") });
});

describe("a mistake gives one line with the remedy", () => {
  const rollcall = (...args) => runProcess(rollcallCommand(...args));
  const oneLine = (pattern) => expect.stringMatching(new RegExp(`^error: [^\\n]*${pattern}[^\\n]*\\n$`));

  test.each(["explain", "approve", "replace", "block", "remove", "wait"])("a mistyped name, in %s", async (name) => {
    expect(await lab.cli(name, "w222")).toMatchObject({ exitCode: 2, stdout: "", stderr: oneLine('"rollcall hosts"') });
  });

  test.each([["hosts"], ["wait"], ["doctor"], ["recover"], ["explain", "w2"]].map((args) => [args]))(
    "a missing right or an unreachable cluster, in %j",
    async (args) => {
      const credential = await lab.cluster.bootstrapCredential();
      const [powerless, far] = [
        lab.cluster.kubeconfigFor(credential),
        lab.cluster.kubeconfigFor(credential, "https://127.0.0.1:1"),
      ];
      expect(await rollcall(...args, "--kubeconfig", powerless)).toMatchObject({
        exitCode: 1,
        stderr: oneLine("forbidden.*administrator"),
      });
      // `wait` keeps trying.
      if (args[0] === "wait") return;
      expect(await rollcall(...args, "--kubeconfig", far)).toMatchObject({
        exitCode: 1,
        stderr: oneLine("cannot reach https://127.0.0.1:1.*--context"),
      });
    },
  );
});

test("bash completes commands, flags, their values and host names", async () => {
  const complete = async (line) => {
    const script = `rollcall() { ${lab.cliCommand().join(" ")} "$@"; }; source <(rollcall completion bash)
      COMP_LINE=$0 COMP_POINT=\${#0} _rollcall; echo "\${COMPREPLY[@]}"`;
    return (
      await runProcess(["bash", "-c", script, line], { env: { KUBECONFIG: lab.cluster.adminKubeconfig } })
    ).stdout.trim();
  };
  expect(await complete("rollcall rep")).toBe("replace");
  expect(await complete("rollcall inventory e")).toBe("export");
  expect(await complete("rollcall replace w2 --ser")).toBe("--serial");
  expect(await complete("rollcall hosts -o ")).toBe("wide csv json yaml");
  expect(await complete("rollcall hosts --state Unl")).toBe("Unlisted");
  expect(await complete("rollcall explain w1")).toBe("w10");
});

test.skipIf(lacks("script"))("on a terminal, recover keeps its log off the question, and ends at Ctrl-C", async () => {
  await lab.controller.process.stop();
  const bootstrap = await bootstrapClient(lab);
  for (const name of ["m1", "m2", "m3"]) {
    await lab.admin.create(NODES, { metadata: { name } });
    await fileCsr(bootstrap, "client", nodeSubject(name));
  }
  const terminal = spawn("script", ["-qec", lab.cliCommand("recover").join(" "), "/dev/null"]);
  lab.onStop(() => terminal.kill("SIGKILL"));
  let screen = "";
  terminal.stdout.on("data", (text) => (screen += text));
  const questions = () => screen.split("Approve it?").length - 1;

  await eventually(() => expect(questions()).toBe(1));
  // Its controller logs as it takes the Lease.
  await eventually(async () => expect((await lab.cli("doctor")).stdout).not.toContain("holds the Lease"));
  expect(stripVTControlCharacters(screen)).toMatch(/Approve it\? \[y\/N\] $/);
  terminal.stdin.write("y\r");
  await eventually(() => expect(questions()).toBe(2));
  terminal.stdin.write("\u0003");
  expect(await once(terminal, "close")).toEqual([3, null]);
  expect([questions(), screen]).toEqual([2, expect.stringContaining("became leader")]);
  const approved = (await lab.admin.list(CSRS)).filter(
    ({ status }) => status.conditions?.[0].reason === "RollcallRecovery",
  );
  expect(approved).toHaveLength(1);
});

test("uninstall leaves the Retirement records and their CRD, and says so", async () => {
  const crds = async () =>
    (await lab.admin.list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")).map(nameOf);
  const records = async () => (await lab.admin.list("/apis/rollcall.internal/v1alpha1/retirements")).map(nameOf);
  const nameOf = ({ metadata }) => metadata.name;
  expect(await lab.cli("remove", "w2", "--yes", "--force")).toMatchObject({ exitCode: 0 });
  const retired = await records();
  expect(retired).not.toEqual([]);

  const { stdout } = await lab.cli("uninstall", "--yes");
  expect(stdout).toMatch(/The Retirement records .* stay[^]*Uninstalled/);
  const ours = async () => (await crds()).filter((name) => name.endsWith(".rollcall.internal"));
  const kept = ["historyentries.rollcall.internal", "retirements.rollcall.internal"];
  await eventually(async () => expect(await ours()).toEqual(kept));
  expect(await records()).toEqual(retired);
});
