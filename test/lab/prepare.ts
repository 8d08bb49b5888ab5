// Fetches what a run needs while there is still a network: `node prepare.ts test|demo|bench`.
import { BOOT_NEEDS, osImage } from "./boot/os-image.ts";
import { canBuildRelease, releaseFolder } from "./release/build.ts";
import { CONDA_TOOLS, condaTool, kubernetesBinary } from "./support/binaries.ts";
import { missing } from "./support/requirements.ts";

const isForTests = process.argv[2] === "test";
const needsRelease = isForTests && (await canBuildRelease());

/** One after the other, since conda locks its own cache. */
async function fetchPrograms(): Promise<void> {
  for (const program of ["etcd", "kube-apiserver", "kube-controller-manager"] as const) await kubernetesBinary(program);
  if (missing("root", "containerd").length === 0) await kubernetesBinary("kubelet");
  if (!isForTests) return;
  await kubernetesBinary("kubectl");
  for (const version of ["1.30", "1.24"] as const) await kubernetesBinary("kube-apiserver", version);
  if (missing("conda").length === 0) for (const pkg of CONDA_TOOLS) await condaTool(pkg, pkg);
}

await Promise.all([
  fetchPrograms(),
  needsRelease && releaseFolder(),
  isForTests && missing(...BOOT_NEEDS).length === 0 && osImage(),
]);
