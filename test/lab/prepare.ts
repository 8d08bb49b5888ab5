// Fetches what a run needs while there is still a network: `node prepare.ts test|demo|bench`.
import { BOOT_NEEDS, osImage } from "./boot/os-image.ts";
import { canBuildRelease, releaseFolder } from "./release/build.ts";
import { CONDA_TOOLS, condaTool, kubernetesBinary } from "./support/binaries.ts";
import { missing } from "./support/requirements.ts";

for (const program of ["etcd", "kube-apiserver", "kube-controller-manager"] as const) await kubernetesBinary(program);
if (missing("root", "containerd").length === 0) await kubernetesBinary("kubelet");

if (process.argv[2] === "test") {
  await kubernetesBinary("kubectl");
  for (const version of ["1.30", "1.24"] as const) await kubernetesBinary("kube-apiserver", version);
  if (await canBuildRelease()) await releaseFolder();
  if (missing(...BOOT_NEEDS).length === 0) await osImage();
  if (missing("conda").length === 0) for (const pkg of CONDA_TOOLS) await condaTool(pkg, pkg);
}
