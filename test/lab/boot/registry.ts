import { createHash } from "node:crypto";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAuthority, issueCertificate } from "../cluster/certificates.ts";
import { API_ON_NETWORK } from "../cluster/cluster.ts";
import type { Network } from "../hosts/network.ts";
import { mustRun } from "../support/processes.ts";
import { inlineFile } from "./ignition.ts";

const NAME = "registry.example.test";
const PROXY_PORT = 3128;
const MEDIA = "application/vnd.oci.image";

/** This Node.js and its libraries, and nothing else: no shell and no `ip`. */
async function nodeLayer(): Promise<Buffer> {
  const folder = await mkdtemp(join(tmpdir(), "rollcall-image-"));
  const libraries = (await mustRun(["ldd", process.execPath])).match(/\/\S+/g) ?? [];
  const rename = `--transform=s|^${process.execPath.slice(1)}$|usr/bin/node|`;
  const members = [process.execPath, ...libraries].map((path) => path.slice(1));
  await mustRun(["tar", "--create", "--dereference", `--file=${folder}/layer`, "--directory=/", rename, ...members]);
  return readFile(join(folder, "layer")).finally(() => rm(folder, { recursive: true }));
}

/** The blobs of an OCI image that, like Red Hat's, runs as user 1001 and has an entrypoint of its own. */
async function assembleImage() {
  const blobs = new Map<string, Buffer>();
  function add(mediaType: string, content: Buffer | object) {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    blobs.set(digest, bytes);
    return { mediaType: `${MEDIA}.${mediaType}`, digest, size: bytes.length };
  }
  const layer = add("layer.v1.tar", await nodeLayer());
  const config = add("config.v1+json", {
    os: "linux",
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    config: { User: "1001", Env: ["PATH=/usr/bin"], Entrypoint: ["container-entrypoint"] },
    rootfs: { type: "layers", diff_ids: [layer.digest] },
  });
  return { blobs, layer, manifest: add("manifest.v1+json", { schemaVersion: 2, config, layers: [layer] }) };
}

export type Registry = Awaited<ReturnType<typeof startRegistry>>;

/** A registry with one Node.js image, behind a proxy that wants a password and leads nowhere else. */
export async function startRegistry(network: Network) {
  const { blobs, layer, manifest } = await assembleImage();
  const authority = createAuthority("lab-registry-ca");
  const registry = createHttpsServer(
    issueCertificate({ commonName: NAME, dnsNames: [NAME] }, authority),
    async ({ url = "" }, response) => {
      if (url.endsWith(layer.digest)) await lab.beforeLayer();
      const blob = url === "/v2/" ? "{}" : blobs.get(url.split("/").at(-1)!);
      if (url.includes("/manifests/")) response.setHeader("content-type", manifest.mediaType);
      response.writeHead(blob === undefined ? 404 : 200).end(blob);
    },
  );

  const password = "pr0xy-s3cret";
  const proxyUrl = `http://puller:${password}@${API_ON_NETWORK.ipv4}:${PROXY_PORT}`;
  const lab = {
    image: `${NAME}/nodejs-24@${manifest.digest}`,
    password,
    /** Each host and port that anyone has asked the proxy for. */
    proxied: new Set<string>(),
    /** "refusing" answers with an error that repeats the credentials, as a careless proxy might. */
    state: "up" as "up" | "refusing" | "silent",
    /** Called for each request of the image's one layer, which is sent once this resolves. */
    beforeLayer: async (): Promise<unknown> => undefined,
    /** Ignition for a cluster with this proxy. NO_PROXY is left out, so that any use of it by the agent shows. */
    config: {
      ignition: { version: "3.2.0" },
      storage: {
        files: [
          inlineFile("/etc/mco/proxy.env", `HTTP_PROXY=${proxyUrl}\nHTTPS_PROXY=${proxyUrl}\n`),
          inlineFile(`/etc/containers/certs.d/${NAME}/ca.crt`, authority.cert),
        ],
      },
    },
  };

  const proxy = createHttpServer((_, response) => response.writeHead(502).end());
  proxy.on("connect", ({ url = "", headers }, socket) => {
    lab.proxied.add(url);
    socket.on("error", () => {});
    if (lab.state === "silent") return;
    const allowed = url === `${NAME}:443` && headers["proxy-authorization"] === `Basic ${btoa(`puller:${password}`)}`;
    if (lab.state === "refusing" || !allowed) {
      socket.end(`HTTP/1.1 403 No \\l access for puller:${password}\r\n\r\n`);
      return;
    }
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    registry.emit("connection", socket);
  });
  (await network.listen(PROXY_PORT)).on("connection", (socket) => proxy.emit("connection", socket));
  return lab;
}
