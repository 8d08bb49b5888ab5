import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { yamlText } from "../../text/yaml.ts";
import type { Manifest } from "../manifests/manifest.ts";
import type { Stage } from "./installation.ts";

/** A file is ours only if it has both, so a file of the operator's is safe whatever its name. */
export const FILE_PREFIX = "rollcall-";
export const FILE_HEADER = '# Written by "rollcall render", which replaces or removes this file when it runs again.';

const MAX_STEM_LENGTH = 120;

/** Each file's text by its name. The installer takes one object from a file, and creates them in the names' order. */
export function renderedFiles(stages: readonly Stage[]): Map<string, string> {
  return new Map(
    stages.flatMap(({ name, manifests }) =>
      manifests.map((manifest) => [fileName(name, manifest), `${FILE_HEADER}\n${yamlText(manifest)}`] as const),
    ),
  );
}

function fileName(stage: string, { kind, metadata: { namespace, name } }: Manifest): string {
  // No name holds "_", so no two objects share a file.
  const stem = [kind.toLowerCase(), namespace, name].filter(Boolean).join("_");
  const digest = () => createHash("sha256").update(stem).digest("hex").slice(0, 12);
  const short = stem.length > MAX_STEM_LENGTH ? `${stem.slice(0, MAX_STEM_LENGTH)}_${digest()}` : stem;
  return `${FILE_PREFIX}${stage}-${short}.yaml`;
}

/** The area that a CoreOS ISO reserves for its Ignition config, which holds the agent-based installer's manifests. */
export const AGENT_ISO_KIB = 256;

/** What the files add to that config: each is encoded in base64, and the whole is compressed. */
export function embeddedKiB(files: ReadonlyMap<string, string>): number {
  const encoded = [...files.values()].map((text) => Buffer.from(text).toString("base64"));
  return Math.ceil(gzipSync(encoded.join("\n")).length / 1024);
}
