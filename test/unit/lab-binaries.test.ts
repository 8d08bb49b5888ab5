import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, rm, symlink } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { writeFiles } from "../lab/hosts/host-files.ts";
import { kubernetesBinary } from "../lab/support/binaries.ts";
import { cacheFolder } from "../lab/support/cache.ts";
import { mustRun } from "../lab/support/processes.ts";
import type { ReleaseSites } from "../lab/support/release-files.ts";
import { findProgram, lacks } from "../lab/support/requirements.ts";

const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

// Kubernetes publishes its servers for Linux only.
describe.runIf(process.platform === "linux")("on a machine without conda", () => {
  const etcd = `etcd-v3.5.21-linux-${process.arch === "x64" ? "amd64" : process.arch}`;
  let dir: string;
  let sites: ReleaseSites;
  let requests: string[];
  let damaged: string | undefined;

  beforeEach(async () => {
    dir = await mkdtemp(join(tmpdir(), "rollcall-binaries-"));
    await writeFiles(dir, { [`${etcd}/etcd`]: "the etcd program" }, 0o755);
    await mustRun(["tar", "-czf", "etcd.tar.gz", etcd], { cwd: dir });
    const archive = await readFile(join(dir, "etcd.tar.gz"));

    const contentOf = (name: string) => {
      if (name === "SHA256SUMS")
        return `${sha256("")}  etcd-v3.5.21-darwin-arm64.zip\n${sha256(archive)}  ${etcd}.tar.gz\n`;
      if (name.endsWith(".sha256")) return sha256(`the ${basename(name, ".sha256")} program`);
      return name.endsWith(".tar.gz") ? archive : `the ${name} program`;
    };
    requests = [];
    damaged = undefined;
    const server = createServer(({ url }, response) => {
      requests.push(url!);
      response.end(basename(url!) === damaged ? "something else" : contentOf(basename(url!)));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    sites = { kubernetes: `${origin}/release`, etcd: `${origin}/etcd` };

    await mkdir(join(dir, "path"));
    for (const program of ["sh", "tar", "gzip"]) await symlink(findProgram(program)!, join(dir, "path", program));
    vi.stubEnv("PATH", join(dir, "path"));
    vi.stubEnv("XDG_CACHE_HOME", dir);
    vi.stubEnv("KUBEBUILDER_ASSETS", undefined);
    return () => server.close();
  });
  afterEach(async () => {
    vi.unstubAllEnvs();
    await rm(dir, { recursive: true });
  });

  test("the programs come from the projects' release files, once", async () => {
    const apiServer = await kubernetesBinary("kube-apiserver", "1.34", sites);
    expect(await readFile(apiServer, "utf8")).toBe("the kube-apiserver program");
    expect(requests.splice(0)).toContainEqual(expect.stringMatching(/^\/release\/v1.34.3\/bin\/linux\/\w+\/kubelet$/));

    expect(await readFile(await kubernetesBinary("etcd", "1.34", sites), "utf8")).toBe("the etcd program");
    expect(requests).toEqual([]);
  });

  test.each(["kubelet", `${etcd}.tar.gz`])("a damaged %s is refused, and nothing is cached", async (name) => {
    damaged = name;
    await expect(kubernetesBinary("etcd", "1.34", sites)).rejects.toThrow(`${name} has SHA-256`);
    expect(await readdir(cacheFolder())).toEqual([]);
  });

  test("KUBEBUILDER_ASSETS wins for the programs that it holds", async () => {
    vi.stubEnv("KUBEBUILDER_ASSETS", join(dir, etcd));
    expect(await kubernetesBinary("etcd", "1.34", sites)).toBe(join(dir, etcd, "etcd"));
    expect(requests).toEqual([]);
    expect(await kubernetesBinary("kube-controller-manager", "1.34", sites)).toContain(cacheFolder());
  });

  test("a test that needs conda is skipped, and fails in CI", () => {
    const said = vi.spyOn(process.stderr, "write").mockReturnValueOnce(true);
    vi.stubEnv("CI", undefined);
    expect(lacks("conda")).toBe(true);
    expect(said).toHaveBeenCalledWith(expect.stringMatching(/^SKIPPED: .*conda/));
    said.mockRestore();
    vi.stubEnv("CI", "true");
    expect(() => lacks("conda")).toThrow("CI skips nothing");
  });
});
