import { rm } from "node:fs/promises";
import { join } from "node:path";
import { FlattenedSign } from "jose";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { generateKey, jwkOf, pointOf } from "../../src/pki/keys.ts";
import { createAuthority, issueCertificate } from "../lab/cluster/certificates.ts";
import { bundle, startRollcall } from "../lab/cluster/rollcall.ts";
import { answerTo, bootstrapClient, resealed, signed } from "../lab/hosts/applicant.ts";
import { runProcess } from "../lab/support/processes.ts";

let lab, bootstrap;
beforeAll(async () => {
  // This file also shows that nothing needs OpenShift's config objects.
  lab = await startRollcall({ openshift: false });
  bootstrap = await bootstrapClient(lab);
});
afterAll(() => lab?.stop());

describe("a malformed request is refused with its cause", () => {
  const resigned =
    (change, typ = "rollcall-join+json") =>
    (request) =>
      resealed(lab, request, async (_, text) => {
        const key = generateKey();
        const changed = change(JSON.parse(text));
        const payload = typeof changed === "string" ? changed : JSON.stringify(changed);
        const header = { alg: "ES256", typ, jwk: jwkOf(pointOf(key)), b64: false, crit: ["b64"] };
        const jws = await new FlattenedSign(Buffer.from(payload)).setProtectedHeader(header).sign(key);
        return `${jws.protected}..${jws.signature}\n${payload}`;
      });
  const NOT_VALID = /not validly signed and sealed/;

  test.each([
    ["nothing", () => "", NOT_VALID],
    ["text", () => "hello", NOT_VALID],
    ["a seal that is damaged", (request) => request.slice(0, -4), NOT_VALID],
    ["no signature", (request) => resealed(lab, request, (_, payload) => payload), NOT_VALID],
    ["another kind of token", resigned((payload) => payload, "JWT"), /header has no valid typ/],
    ["a payload that is not JSON", resigned(() => "{"), /payload is not a JSON object/],
    ["no hardware", resigned((payload) => ({ ...payload, hardware: null })), /no valid hardware/],
    [
      "a long secret",
      resigned((payload) => ({ ...payload, secret: "s3cret".repeat(100) })),
      /^the signed payload has no valid secret$/,
    ],
    [
      "a date that is none",
      resigned((payload) => ({ ...payload, clientCertificateExpiresAt: "soon" })),
      /no valid clientCertificateExpiresAt/,
    ],
    [
      "a reply key off the curve",
      resigned((payload) => ({ ...payload, replyKey: { x: "A".repeat(43), y: "B".repeat(43) } })),
      /no valid replyKey/,
    ],
    [
      "another requester",
      resigned((payload) => ({ ...payload, requester: "system:node:w01" })),
      /signed for another requester/,
    ],
  ])("%s", async (_, spoil, message) => {
    const { object } = await signed({ nodeName: "w01" }, bootstrap);
    object.spec.request = await spoil(object.spec.request);
    const { conditions } = await answerTo(bootstrap, object);
    expect(conditions).toMatchObject([
      { status: "False", reason: "InvalidRequest", message: expect.stringMatching(message) },
    ]);
  });

  test("and the next host joins", async () => {
    await lab.joinedHost({ hostname: "w01" });
    expect(lab.controller.process.stderr).not.toContain('"level":"error"');
  });
});

describe("the agent", () => {
  test("names a corrupt key file, and leaves it as it is", async () => {
    const host = await lab.listedHost({ hostname: "w02" });
    await host.write({ "var/lib/rollcall/host-key.pem": "-----BEGIN PRIVATE KEY-----\ntruncated" });
    const outcome = await host.register();
    expect(outcome).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^[^\n]*host-key.pem is not a P-256 private key.*--keep-node"\n$/),
    });
    expect(await host.read("var/lib/rollcall/host-key.pem")).toContain("truncated");
  });

  test.each([
    ["absent", undefined, /ENOENT/],
    ["empty", "", /cannot read/],
    ["not YAML", "users:\n- user: {token: s3cret\n  :::", /cannot read/],
    ["without a context", "clusters: []\n", /no current cluster and user/],
  ])("names a kubeconfig that is %s, without quoting it", async (_, text, cause) => {
    const host = await lab.host({ hostname: "w03" });
    await (text === undefined
      ? rm(join(host.root, "etc/kubernetes/kubeconfig"))
      : host.write({ "etc/kubernetes/kubeconfig": text }));
    const { exitCode, stderr } = await host.register();
    expect([exitCode, stderr]).toEqual([
      1,
      expect.stringMatching(/^Waiting \(BadKubeconfig\): cannot read \S+kubeconfig: [^\n]+\n$/),
    ]);
    expect(stderr).toMatch(cause);
    expect(stderr).not.toContain("s3cret");
  });

  test("waits under `run` until its kubeconfig is mended", async () => {
    const host = await lab.listedHost({ hostname: "w04" });
    const good = await host.read("etc/kubernetes/kubeconfig");
    await host.write({ "etc/kubernetes/kubeconfig": "{" });
    const agent = host.agent("run");
    await agent.waitForOutput(/BadKubeconfig/);
    await host.write({ "etc/kubernetes/kubeconfig": good });
    await agent.waitForOutput(/^Registered/m);
    expect((await agent.stop()).exitCode).toBe(0);
  });

  test("replaces a kubelet certificate file that is not one", async () => {
    const host = await lab.listedHost({ hostname: "w05" });
    await host.write({ "var/lib/kubelet/pki/kubelet-client-current.pem": "\0\0\0\0" });
    await host.join();
    expect((await lab.phase("w05", "Joined")).status.nodeName).toBe("w05");
  });

  const DAMAGED = {
    "from another cluster": (subject) => issueCertificate(subject, createAuthority("another cluster")),
    "with another's key": (subject) => ({
      ...lab.cluster.issueClientCertificate(subject),
      key: createAuthority("x").key,
    }),
  };
  test.each(Object.keys(DAMAGED))("replaces a kubelet certificate %s, and only once", async (damage) => {
    const hostname = `w06-${Object.keys(DAMAGED).indexOf(damage)}`;
    const host = await lab.listedHost({ hostname });
    const current = "var/lib/kubelet/pki/kubelet-client-current.pem";
    const { cert, key } = DAMAGED[damage]({ commonName: `system:node:${hostname}`, groups: ["system:nodes"] });
    await host.write({ [current]: cert + key });
    expect(await host.agent("once", "--timeout=10").exited).toMatchObject({ exitCode: 0 });
    const issued = await host.read(current);
    expect(issued).not.toBe(cert + key);
    await host.join();
    expect(await host.read(current)).toBe(issued);
  });

  test("says in one line that the API is away, and exits 3 when its time is up", async () => {
    const host = await lab.host({ hostname: "w06", server: "https://127.0.0.1:1" });
    const { exitCode, stderr } = await host.agent("once", "--timeout=2").exited;
    expect([exitCode, stderr]).toEqual([
      3,
      expect.stringMatching(/^Waiting \(APIUnreachable\): cannot reach https:\/\/127.0.0.1:1: .*ECONNREFUSED[^\n]*\n$/),
    ]);
  });

  test.each([[[]], [["dance"]], [["once", "--timeout=soon"]], [["once", "--nope"]]])(
    "takes %j as wrong usage",
    async (args) => {
      const { exitCode, stderr } = await runProcess([process.execPath, bundle("agent"), ...args]);
      expect([exitCode, stderr]).toEqual([2, expect.stringContaining("Usage:")]);
    },
  );
});

test("the controller names a kubeconfig that it cannot read, and never falls back to localhost", async () => {
  const env = { KUBECONFIG: undefined, HOME: lab.cluster.dir, KUBERNETES_SERVICE_HOST: undefined };
  const named = await runProcess([process.execPath, bundle("controller"), "--kubeconfig=/nonexistent"]);
  expect(named).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("cannot read the kubeconfig /nonexistent"),
  });
  const none = await runProcess([process.execPath, bundle("controller")], { env });
  expect(none).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("found no kubeconfig") });
});
