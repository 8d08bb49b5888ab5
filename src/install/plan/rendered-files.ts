import { createHash } from "node:crypto";
import { InputError } from "../../api/input-error.ts";
import { yamlText } from "../../text/yaml.ts";
import { isControllerBundle } from "../manifests/controller.ts";
import type { Manifest } from "../manifests/manifest.ts";
import type { Stage } from "./installation.ts";

/** A file is ours only if it has both, so a file of the operator's is safe whatever its name. */
export const FILE_PREFIX = "rollcall-";
export const FILE_HEADER = '# Written by "rollcall render", which replaces or removes this file when it runs again.';
const NOTICES =
  "# The code in this file includes other packages. Their licences are in dist/THIRD-PARTY-NOTICES.txt of the rollcall\n" +
  "# package, and dist/sbom.cdx.json lists them.\n";

const MAX_STEM_LENGTH = 120;
/** The agent-based installer writes each file anew, and refuses one above 1 MiB only once the hosts have booted. */
const MAX_FILE_KIB = 900;

/** Each file's text by its name. The installer takes one object from a file, and creates them in the names' order. */
export function renderedFiles(stages: readonly Stage[]): Map<string, string> {
  const files = new Map(
    stages.flatMap(({ name, manifests }) =>
      manifests.map((manifest) => [fileName(name, manifest), fileText(manifest)] as const),
    ),
  );
  const tooLarge = [...files].filter(([, text]) => Buffer.byteLength(text) > MAX_FILE_KIB * 1024).map(([name]) => name);
  if (tooLarge.length > 0) throw new InputError(`an installer takes no file above ${MAX_FILE_KIB} KiB`, tooLarge);
  return files;
}

function fileText(manifest: Manifest): string {
  const holdsBundle = manifest.kind === "MachineConfig" || isControllerBundle(manifest);
  return `${FILE_HEADER}\n${holdsBundle ? NOTICES : ""}${yamlText(manifest)}`;
}

function fileName(stage: string, { kind, metadata: { namespace, name } }: Manifest): string {
  // No name holds "_", so no two objects share a file.
  const stem = [kind.toLowerCase(), namespace, name].filter(Boolean).join("_");
  const digest = () => createHash("sha256").update(stem).digest("hex").slice(0, 12);
  const short = stem.length > MAX_STEM_LENGTH ? `${stem.slice(0, MAX_STEM_LENGTH)}_${digest()}` : stem;
  return `${FILE_PREFIX}${stage}-${short}.yaml`;
}
