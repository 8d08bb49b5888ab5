import { createHash } from "node:crypto";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { mustRun } from "./processes.ts";

export interface ReleaseSites {
  readonly kubernetes: string;
  readonly etcd: string;
}

export const PROJECT_SITES: ReleaseSites = {
  kubernetes: "https://dl.k8s.io/release",
  etcd: "https://github.com/etcd-io/etcd/releases/download",
};

const ETCD_VERSION = "v3.5.21";
const PROGRAMS = ["kube-apiserver", "kube-controller-manager", "kubelet", "kubectl"];

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url).catch((cause: unknown) => {
    throw new Error(`cannot download ${url}`, { cause });
  });
  if (!response.ok) throw new Error(`cannot download ${url}: HTTP ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

async function downloadChecked(url: string, checksumLine: string | undefined): Promise<Buffer> {
  const expected = checksumLine?.trim().split(/\s+/)[0];
  const content = await download(url);
  const actual = createHash("sha256").update(content).digest("hex");
  if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, but its project publishes ${expected}`);
  return content;
}

/** Fills `bin` from the Kubernetes and etcd projects' own releases, checking each file's published checksum. */
export async function downloadRelease(release: string, bin: string, sites: ReleaseSites): Promise<void> {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  await mkdir(bin, { recursive: true });

  for (const program of PROGRAMS) {
    const url = `${sites.kubernetes}/v${release}/bin/linux/${arch}/${program}`;
    const content = await downloadChecked(url, String(await download(`${url}.sha256`)));
    await writeFile(join(bin, program), content, { mode: 0o755 });
  }

  const etcd = `etcd-${ETCD_VERSION}-linux-${arch}`;
  const checksums = String(await download(`${sites.etcd}/${ETCD_VERSION}/SHA256SUMS`)).split("\n");
  const checksumLine = checksums.find((line) => line.endsWith(`${etcd}.tar.gz`));
  const archive = join(bin, "etcd.tar.gz");
  await writeFile(archive, await downloadChecked(`${sites.etcd}/${ETCD_VERSION}/${etcd}.tar.gz`, checksumLine));
  await mustRun(["tar", "-xzf", archive, "-C", bin, "--strip-components=1", `${etcd}/etcd`]);
  await rm(archive);
}
