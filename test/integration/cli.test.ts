import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { bootstrapClient } from "../lab/applicant.ts";
import { eventually } from "../lab/eventually.ts";
import { fileCsr, nodeSubject } from "../lab/kubelet-csrs.ts";
import { CSRS, HOSTS, LINKER, MACHINES, NODES } from "../lab/paths.ts";
import { runProcess, startProcess } from "../lab/processes.ts";
import { lacks } from "../lab/requirements.ts";
import { bundle, startRollcall } from "../lab/rollcall.ts";

let lab;
beforeAll(async () => {
  lab = await startRollcall({ render: ["--machine-network=10.1.0.0/16"] });
  await lab.configure({ nodeLabels: { worker: { fleet: "blue" } } });
  await lab.joinedHost(
    { hostname: "w2.example.test", addresses: ["10.1.9.2"] },
    { role: "Infra", nodeLabels: { tier: "gold" } },
  );
  await lab.list("w10", { match: { serial: "LATER10" } }, { labels: { rack: "r7" } });
  await (await lab.host({ hostname: "x9", addresses: ["10.1.9.9"] })).register();
});
afterAll(() => lab?.stop());

const words = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => line.split(/ {3,}/));

describe("hosts", () => {
  test("lists Hosts in natural order, with those that are refused", async () => {
    await lab.phase("w10", "Listed");
    expect(words((await lab.cli("hosts")).stdout)).toEqual([
      ["NAME", "STATE", "ROLE", "NODE", "ADDRESSES", "ADMITTED", "REASON"],
      ["w2", "Joined", "Infra", "w2.example.test", "10.1.9.2", "Serial", "-"],
      ["w10", "Listed", "-", "-", "-", "-", "NeverHeardFrom"],
      ["x9", "Unlisted", "-", "-", "10.1.9.9", "-", "NotListed"],
    ]);
  });

  test("filters by label and state, and prints wide, JSON and YAML", async () => {
    const names = async (...flags) =>
      words((await lab.cli("hosts", ...flags)).stdout)
        .slice(1)
        .map(([name]) => name);
    expect(await names("-l", "rack=r7")).toEqual(["w10"]);
    expect(await names("--state", "joined,unlisted")).toEqual(["w2", "x9"]);
    expect((await lab.cli("hosts", "-o", "wide")).stdout).toMatch(/^x9 .*SHA256:\S+ +no Host lists/m);
    const json = JSON.parse((await lab.cli("hosts", "-o", "json")).stdout);
    expect(json).toMatchObject({
      kind: "List",
      items: [{ kind: "Host" }, { kind: "Host" }],
      refused: [{ name: "x9", reason: "NotListed" }],
    });
    expect(parse((await lab.cli("hosts", "-o", "yaml")).stdout)).toEqual(json);
    expect((await lab.cli("hosts", "--state", "asleep")).exitCode).toBe(2);
  });

  test("--watch and wait follow a host as it joins, and wait names the stragglers", async () => {
    const host = await lab.listedHost({ hostname: "w3" });
    const [watch, wait] = [
      startProcess(lab.cliCommand("hosts", "--watch")),
      startProcess(lab.cliCommand("wait", "w3")),
    ];
    await Promise.all([watch.waitForOutput(/^w3 +Listed/m), wait.waitForOutput(/^w3: Listed/m)]);
    await host.join();
    await watch.waitForOutput(/^w3 +Joined/m);
    expect((await watch.stop()).exitCode).toBe(0);
    expect(await wait.exited).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/w3: Joined\n1 of 1 host joined.\n$/),
    });
    expect(wait.stdout).not.toContain("\u001b");

    const late = await lab.cli("wait", "--timeout=1s");
    expect(late).toMatchObject({
      exitCode: 3,
      stdout: expect.stringMatching(/2 of 3 hosts joined.*\n +w10 +Listed +NeverHeardFrom[^]*explain w10/),
    });
  });

  test.skipIf(lacks("script"))("wait redraws its progress on a terminal", async () => {
    const { stdout } = await runProcess([
      "script",
      "-qec",
      lab.cliCommand("wait", "--timeout=1s").join(" "),
      "/dev/null",
    ]);
    expect(stdout).toContain("2 of 3 hosts joined\r\n  w10");
    expect(stdout).toContain("\u001b[2A");
  });
});

describe("explain", () => {
  /** The step that blocks, its reason and the remedy. */
  async function blocker(name) {
    const { exitCode, stdout, stderr } = await lab.cli("explain", name, "-o", "json");
    const found = JSON.parse(stdout || stderr).findings.find(({ state }) => state === "blocked");
    expect(exitCode).toBe(found ? 3 : 0);
    return found;
  }
  const expectBlocker = (name, expected) => eventually(async () => expect(await blocker(name)).toMatchObject(expected));

  test("walks the whole chain for a joined host, under either name, and says where each label came from", async () => {
    const { exitCode, stdout } = await lab.cli("explain", "W2.example.test");
    const steps = [
      "request",
      "admission",
      "annotations",
      "validation",
      "promotion",
      "client certificate",
      "Node",
      "link",
      "serving certificate",
    ];
    expect(
      words(stdout)
        .slice(0, 9)
        .map(([mark, step]) => `${mark} ${step}`),
    ).toEqual(steps.map((step) => `ok ${step}`));
    for (const line of [
      "fleet=blue from RollcallConfig's nodeLabels.worker",
      "infra= from role Infra",
      "tier=gold from the Host",
    ]) {
      expect(stdout).toContain(line);
    }
    expect([exitCode, stdout]).toEqual([0, expect.stringContaining("Nothing blocks w2.")]);
  });

  test("tells never heard from, a wrong name and a wrong serial apart, and its command works", async () => {
    await expectBlocker("w10", { step: "request", reason: "NeverHeardFrom" });
    await (await lab.host({ hostname: "dhcp-17", serial: "LATER10" })).register();
    await expectBlocker("w10", {
      reason: "NameMismatch",
      message: expect.stringContaining("dhcp-17"),
      remedy: "on the host: hostnamectl set-hostname w10",
    });
    await expectBlocker("dhcp-17", {
      message: expect.stringContaining("its serial is listed as w10"),
      remedy: "on the host: hostnamectl set-hostname w10",
    });
    const host = await lab.host({ hostname: "w10", serial: "TYPO10" });
    await host.register();
    const { message, remedy } = await blocker("w10");
    expect(message).toContain("does not have the listed serial LATER10");
    expect((await lab.cli(...remedy.split(" ").slice(1))).exitCode).toBe(0);
    expect((await host.register()).exitCode).toBe(0);

    expect((await lab.cli("replace", "w10", "--dry-run")).stdout).toContain("For a reimage, pass --serial=TYPO10");

    await expectBlocker("w10", { step: "Node", reason: "AwaitingNode" });
    await host.kubelet.register();
    await expectBlocker("w10", { step: "serving certificate", reason: "AwaitingServingCertificate" });
    await host.kubelet.setAddresses(["10.1.7.7"]);
    await host.kubelet.requestServingCertificate();
    await expectBlocker("w10", { step: "serving certificate", reason: "CertificateMismatch" });
  });

  test("names the holder of an address, and a subnet that is missing", async () => {
    const host = await lab.listedHost({ hostname: "w4", addresses: ["10.1.9.2"] });
    await host.register();
    await expectBlocker("w4", {
      step: "validation",
      reason: "AddressInUse",
      remedy: expect.stringContaining("rollcall remove w2"),
    });
    await host.change({ addresses: ["10.9.0.4"] });
    await host.register();
    await expectBlocker("w4", {
      reason: "AddressOutsideNetworks",
      remedy: expect.stringContaining("oc edit rollcallconfig cluster"),
    });
  });

  test("a stranger does not block a running node, and a host's serial stays one word in the remedy", async () => {
    await (await lab.host({ hostname: "w3", serial: "X'; rm -rf / #" })).register();
    expect(await blocker("w3")).toBeUndefined();
    expect(await lab.cli("wait", "w3")).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining("w3 has joined, but shows NameTaken"),
    });
    await lab.markUnreachable("w3");
    const { remedy } = await blocker("w3");
    const { stdout } = await runProcess(["sh", "-c", `rollcall() { printf '%s\\n' "$@"; }; ${remedy}`]);
    expect(stdout).toBe("replace\nw3\n--serial=X'; RM -RF / #\n");
  });

  test("gives the stock approver's unspoken rules for a Machine that has no Host", async () => {
    const bootstrap = await bootstrapClient(lab);
    await lab.createMachine("old1");
    await expectBlocker("old1", { step: "annotations", reason: "AwaitingClaim" });
    const annotate = (annotations) => lab.admin.patch(`${MACHINES}/old1`, { metadata: { annotations } });
    await annotate({ [`${LINKER}/internal-ip`]: "10.1.6.1" });
    const { name } = await fileCsr(bootstrap, "client", nodeSubject("old1"));
    await expectBlocker("old1", { reason: "ApproverNameMissing" });
    await annotate({ [`${LINKER}/hostname`]: "old1" });
    await expectBlocker("old1", { reason: "AwaitingCertificate", remedy: `oc adm certificate approve ${name}` });
    await lab.admin.create(NODES, { metadata: { name: "old1" } });
    await expectBlocker("old1", { reason: "ApproverNodeExists" });
    await Promise.all(Array.from({ length: 110 }, () => fileCsr(bootstrap, "client", nodeSubject("junk"))));
    await expectBlocker("old1", { reason: "ApproverPendingLimit" });
    await lab.admin.delete(CSRS);
  });

  test("text from a host reaches no terminal as control codes", async () => {
    await lab.admin.patch(`${MACHINES}/w4`, {
      metadata: { annotations: { [`${LINKER}/hostname`]: "w4\u001b[2J\u009b\u202e\n" } },
    });
    await (await lab.host({ hostname: "x8\u001b]0;title\u0007" })).register();
    await expectBlocker("w4", { reason: "InvalidClaim" });
    for (const args of [
      ["explain", "w4"],
      ["explain", "w4", "-o", "yaml"],
      ["hosts", "-o", "wide"],
      ["hosts", "-o", "json"],
    ]) {
      expect((await lab.cli(...args)).stdout).toMatch(/^[ -~\n]+$/);
    }
  });
});

test("a host that is only listed is not said to have a key, and a blocked one is not said to be admitted", async () => {
  await lab.list("w5", { match: { serial: "NEVER5" } });
  expect((await lab.cli("remove", "w5", "--yes")).stdout).toBe(
    "Removing w5 will:\n  delete Host w5\nRemoved w5. Take it out of your inventory.\n",
  );
  await (await lab.listedHost({ hostname: "w6" })).register();
  await lab.cli("block", "w6");
  expect(await lab.cli("approve", "w6")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("w6 --undo") });
});

describe("doctor", () => {
  async function doctor() {
    const { exitCode, stdout } = await lab.cli("doctor", "-o", "json");
    return {
      exitCode,
      ...Object.fromEntries(
        JSON.parse(stdout).checks.map(({ name, state, problems }) => [name, [state, ...problems].join(": ")]),
      ),
    };
  }

  test("passes a sound installation, and finds each fault", async () => {
    await lab.admin.patch("/apis/apps/v1/namespaces/rollcall/deployments/controller/status", {
      status: { replicas: 2, readyReplicas: 2, availableReplicas: 2 },
    });
    const { exitCode, hosts, ...checks } = await doctor();
    expect(hosts).toBe("warn: w3: NameTaken: w4: InvalidClaim: w10: AwaitingServingCertificate");
    expect([exitCode, new Set(Object.values(checks))]).toEqual([0, new Set(["ok"])]);

    await lab.controller.process.stop();
    const pod = (image, command) => ({
      metadata: { labels: { a: "b" } },
      spec: { restartPolicy: command && "Never", containers: [{ name: "c", image, command }] },
    });
    await lab.admin.create("/apis/apps/v1/namespaces/default/deployments", {
      metadata: { name: "linker" },
      spec: { selector: { matchLabels: { a: "b" } }, template: pod("registry.example.test/machine-node-linker:v1") },
    });
    await lab.admin.create("/apis/batch/v1/namespaces/default/cronjobs", {
      metadata: { name: "yes-man" },
      spec: {
        schedule: "* * * * *",
        jobTemplate: {
          spec: { template: pod("cli", ["sh", "-c", "oc get csr -o name | xargs oc adm certificate approve"]) },
        },
      },
    });
    await lab.admin.create(NODES, {
      metadata: { name: "far" },
      status: { addresses: [{ type: "InternalIP", address: "10.9.9.9" }] },
    });
    await lab.admin.patch("/apis/config.openshift.io/v1/networks/cluster", {
      status: { networkType: "OVNKubernetes", clusterNetworkMTU: 1400 },
    });
    const hoursAway = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString();
    await lab.admin.patch(`${HOSTS}/w2/status`, {
      status: { mtu: 1450, lastCheckIn: hoursAway(-50), servingCertificateExpiresAt: hoursAway(1) },
    });
    await lab.admin.patch("/apis/config.openshift.io/v1/infrastructures/cluster/status", {
      status: { platformStatus: { type: "BareMetal" } },
    });
    await lab.admin.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/rollcall-machines");
    await eventually(async () =>
      expect(await doctor()).toEqual({
        exitCode: 1,
        platform: expect.stringMatching(/^fail: platform BareMetal is not supported/),
        controller: "fail: no controller holds the Lease",
        config: "ok",
        policies: "fail: rollcall-machines is not enforced",
        linker: "fail: Deployment default/linker",
        hosts,
        approvers: "warn: CronJob default/yes-man",
        nodes: "warn: far: 10.9.9.9 is outside machineNetworks [10.1.0.0/16]",
        mtu: "fail: w2: MTU 1450, needs 1500",
        certificates: expect.stringMatching(/^warn: w2: the serving certificate ends/),
        agents: expect.stringMatching(/^warn: w2: last checked in/),
      }),
    );
  });
});

test.skipIf(lacks("script"))("on a terminal, recover keeps its log off the question, and ends at Ctrl-C", async () => {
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

describe("a mistake gives one line with the remedy", () => {
  const rollcall = (...args) => runProcess([process.execPath, bundle("rollcall"), ...args]);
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
  expect(await complete("rollcall replace w2 --s")).toBe("--serial");
  expect(await complete("rollcall hosts -o ")).toBe("wide json yaml");
  expect(await complete("rollcall hosts --state Unl")).toBe("Unlisted");
  expect(await complete("rollcall explain w1")).toBe("w10");
});
