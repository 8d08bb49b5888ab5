import { createPrivateKey } from "node:crypto";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MAX_REFUSED_REQUESTS } from "../../src/controller/join/requests.ts";
import { inParallel } from "../../src/runtime/parallel.ts";
import { fileRequests, junkRequests, peakStoredRequests, signedRequest, storedRequests } from "../lab/chaos/flood.ts";
import { CSRS, LINKER, MACHINES, REQUESTS } from "../lab/cluster/paths.ts";
import { condition, startRollcall } from "../lab/cluster/rollcall.ts";
import { publishedKey } from "../lab/hosts/applicant.ts";
import { fileCsr, nodeSubject } from "../lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../lab/support/eventually.ts";

let lab;
beforeAll(async () => (lab = await startRollcall({ controller: false })));
afterAll(() => lab?.stop());

const SLOWLY = { timeoutMs: 90_000, intervalMs: 250 };
const flooding = { timeout: 180_000 };
const logLines = () => lab.controller.process.stderr.trim().split("\n");
const times = (count) => [...Array(count).keys()];

/** What a throttle with a burst of 20 and one more each second can have let through. */
const allowedSince = (began) => 20 + (performance.now() - began) / 1000;

async function accountOf(name) {
  const client = lab.cluster.clientFor({ token: await lab.cluster.serviceAccountToken("rollcall-hosts", name) });
  onTestFinished(() => client.close());
  return client;
}

test("a host that checks in without end is slowed, and no other is", flooding, async () => {
  await lab.startController();
  const host = await lab.joinedHost({ hostname: "w01" });
  const key = createPrivateKey(await host.read("var/lib/rollcall/host-key.pem"));
  const statement = { nodeName: "w01", hardware: { serial: host.serial, uuid: host.uuid, macs: [] } };
  const joinKey = await publishedKey(lab.admin);
  const requests = await inParallel(times(100), () => signedRequest(statement, joinKey, key));
  const began = performance.now();
  await fileRequests(lab, requests);
  await lab.joinedHost({ hostname: "w02" });
  const admitted = await lab.controller.metric('rollcall_join_requests{state="admitted"}');
  expect(admitted).toBeGreaterThan(10);
  // One each is the two hosts' own.
  expect(admitted - 2).toBeLessThan(allowedSince(began));
  await lab.admin.delete(REQUESTS);
});

test("a host that asks for certificates without end is slowed, and no other is", flooding, async () => {
  const account = await accountOf("w02");
  const began = performance.now();
  const filed = await inParallel(times(80), () => fileCsr(account, "client", nodeSubject("w02")));
  await lab.joinedHost({ hostname: "w03" });
  const names = filed.map(({ name }) => name);
  const answered = (await lab.admin.list(CSRS)).filter(
    (csr) => names.includes(csr.metadata.name) && csr.status.conditions,
  );
  expect(answered.length).toBeGreaterThan(10);
  expect(answered.length).toBeLessThan(allowedSince(began));
  await lab.admin.delete(CSRS);
});

test("a host that rewrites its claim in a loop holds up no other, and is reported once", flooding, async () => {
  const account = await accountOf("w03");
  const claim = (address) =>
    account.patch(`${MACHINES}/w03`, { metadata: { annotations: { [`${LINKER}/internal-ip`]: address } } });
  const isRefused = () =>
    eventually(async () => expect(condition(await lab.machine("w03"), "AddressesValid")).toBeDefined());
  // Going back to one of them is no new address, so the limit of five a day does not end the loop.
  const addresses = ["10.3.0.1", "10.3.0.2"];
  await claim("127.0.0.1").then(isRefused);
  const statusWrites = async () => (await lab.cluster.apiRequestCounts())["PATCH machines/status"];
  const [began, writesBefore, linesBefore] = [performance.now(), await statusWrites(), logLines().length];
  let joined = false;
  const join = lab.joinedHost({ hostname: "w04" }).finally(() => (joined = true));
  for (let round = 0; !joined || round < 150; round++)
    await claim(round % 2 ? "127.0.0.1" : addresses[(round / 2) % 2]);
  await join;

  // The other host's join takes two writes, and a few more if they meet conflicts.
  expect((await statusWrites()) - writesBefore - 6).toBeLessThan(allowedSince(began));
  expect(logLines().length - linesBefore).toBeLessThan(10);
  await claim("10.3.1.1");
  await eventually(async () => expect(await lab.addresses("w03")).toContain("InternalIP 10.3.1.1"));
  await claim("127.0.0.1").then(isRefused);
  expect((await lab.events("w03")).filter(({ reason }) => reason === "AddressReserved")).toHaveLength(1);
});

test(
  "a controller that starts into a backlog of junk admits a listed host before it answers the junk",
  flooding,
  async () => {
    await lab.controller.process.stop();
    await fileRequests(lab, await junkRequests(MAX_REFUSED_REQUESTS + 100, await publishedKey(lab.admin)));
    const host = await lab.listedHost({ hostname: "w05" });
    const agent = host.agent("once", "--timeout=120");
    await agent.waitForOutput(/AwaitingController/);
    const controller = await lab.startController();
    await controller.process.waitForOutput(/"reason":"Admitted"/, { intervalMs: 10 });
    expect(await controller.metric('rollcall_join_requests{state="refused"}')).toBeLessThan(MAX_REFUSED_REQUESTS / 2);
    expect((await agent.exited).exitCode).toBe(0);
  },
);

test("a listed host joins during a flood, and stored requests, Events and the log stay bounded", flooding, async () => {
  // The few admitted ones are not counted against the limit.
  const bound = MAX_REFUSED_REQUESTS + 20;
  const settles = (most) => eventually(async () => expect(await storedRequests(lab)).toBeLessThanOrEqual(most), SLOWLY);
  await settles(bound);
  const host = await lab.listedHost({ hostname: "w06" });
  const junk = await junkRequests(1000, await publishedKey(lab.admin));
  const began = performance.now();
  const agent = host.agent("once", "--timeout=120");
  const flood = Promise.all([fileRequests(lab, junk), agent.exited]);
  expect(await peakStoredRequests(lab, flood)).toBeLessThan(bound + junk.length / 2);
  expect((await agent.exited).exitCode).toBe(0);
  await host.kubelet.start(SLOWLY);
  await settles(bound);
  expect(await lab.controller.metric("rollcall_join_requests_evicted_total")).toBeGreaterThan(junk.length);

  // 25 at once and one each 10 s, counted from the controller's start in the last test.
  const allowed = 25 + 10 + (performance.now() - began) / 10_000;
  const warnings = (await lab.events("")).filter(({ involvedObject }) => involvedObject.kind === "JoinRequest");
  expect(warnings.length).toBeGreaterThan(0);
  expect(warnings.length).toBeLessThan(allowed);
  expect(logLines().length).toBeLessThan(allowed + 15);
});
