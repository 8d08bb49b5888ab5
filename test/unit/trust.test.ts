/** Which servers the CLI believes, on the oldest Node.js and on the current one. */
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { kubeconfigSource } from "../../src/kube/kubeconfig.ts";
import { Transport } from "../../src/kube/transport.ts";
import { type Authority, createAuthority, issueCertificate } from "../lab/cluster/certificates.ts";
import { bundle } from "../lab/cluster/rollcall.ts";
import { condaTool, OLDEST_NODE } from "../lab/support/binaries.ts";
import { runProcess } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

const dir = mkdtempSync(join(tmpdir(), "trust-"));
afterAll(() => rmSync(dir, { recursive: true }));

const root = createAuthority("root");
const intermediate: Authority = {
  commonName: "issuing",
  ...issueCertificate({ commonName: "issuing", isAuthority: true }, root),
};
const stranger = createAuthority("stranger");

interface Trial {
  /** Where the server listens, and what its certificate names. */
  readonly listen?: string;
  readonly names?: string;
  /** The kubeconfig's authority, and the system's. */
  readonly ca?: Authority;
  readonly system?: Authority;
}

async function startServer({ listen = "127.0.0.1", names = listen, ca }: Trial) {
  const { cert, key } = issueCertificate({ commonName: "api", ipAddresses: [names] }, intermediate);
  const seen = { requests: 0, connections: 0 };
  const server = createServer({ cert: cert + intermediate.cert, key }, (_, response) => {
    seen.requests++;
    response.end('{"items":[],"metadata":{}}');
  });
  await once(server.on("connection", () => seen.connections++).listen(0, listen), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = {
    server: `https://${listen.includes(":") ? `[${listen}]` : listen}:${(server.address() as AddressInfo).port}`,
    "certificate-authority-data": ca && btoa(ca.cert),
  };
  const config = {
    clusters: [{ name: "c", cluster }],
    users: [{ name: "u", user: { token: "t" } }],
    contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
    "current-context": "c",
  };
  const kubeconfig = join(dir, "kubeconfig");
  writeFileSync(kubeconfig, JSON.stringify(config));
  return { kubeconfig, seen };
}

const NODES = {
  "this Node.js": async () => process.execPath,
  ...(!lacks("conda") && { "the oldest": () => condaTool(OLDEST_NODE, "node") }),
};

describe.each(Object.entries(NODES))("on %s", (_, node) => {
  test.each<[string, Trial, RegExp]>([
    ["an intermediate as the only authority", { ca: intermediate }, /^believed$/],
    ["no authority but the system's", { system: root }, /^believed$/],
    ["a stranger's in the system's store", {}, /certificate/],
    ["a stranger's in the kubeconfig, whatever the system trusts", { ca: stranger, system: root }, /certificate/],
    ["an IPv6 address that the certificate names", { listen: "::1", ca: root }, /^believed$/],
    ["an IPv6 address that it does not", { listen: "::1", names: "::2", ca: root }, /does not match/],
  ])("%s", async (_, trial, expected) => {
    const { kubeconfig, seen } = await startServer(trial);
    writeFileSync(join(dir, "system.pem"), (trial.system ?? stranger).cert);
    const env = { KUBECONFIG: kubeconfig, SSL_CERT_FILE: join(dir, "system.pem") };
    const { stderr } = await runProcess([await node(), bundle("rollcall"), "inventory", "export"], { env });
    expect(seen.requests > 0 ? "believed" : stderr).toMatch(expected);
  });
});

test("our own check of the server's name leaves connections open for the next request", async () => {
  const { kubeconfig, seen } = await startServer({ ca: root });
  const transport = new Transport(kubeconfigSource({ kubeconfig }));
  for (const path of ["/a", "/b", "/c"]) await transport.json({ method: "GET", path });
  transport.close();
  expect(seen).toEqual({ requests: 3, connections: 1 });
});
