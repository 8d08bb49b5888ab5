/** The per-host Ignition config: the installer's pointer to the cluster, and this host's own files. */
import * as v from "valibot";
import { InputError } from "../../api/input-error.ts";
import { dig } from "../../text/yaml.ts";

const JOIN_SECRET_PATH = "/etc/rollcall/join-secret";

const Entries = v.nullish(v.array(v.looseObject({ path: v.string() })));
const Config = v.looseObject({
  ignition: v.looseObject({ version: v.pipe(v.string(), v.regex(/^3\.\d+\.\d+/, "Rollcall needs version 3")) }),
  storage: v.nullish(v.looseObject({ files: Entries, links: Entries })),
});

export interface HostFiles {
  readonly secret: string;
  readonly hostname?: string | undefined;
}

/** Keeps everything in the config but earlier entries for the same paths, which Ignition would refuse. */
export function withHostFiles(text: string, source: string, { secret, hostname }: HostFiles): string {
  const config = parseConfig(text, source);
  if (dig(config, "ignition", "config", "replace", "source") !== undefined) {
    throw new InputError(
      `${source} has ignition.config.replace, so Ignition would discard the rest of it, the join secret included: ` +
        'change "replace": {…} to "merge": [{…}], or pass the config that it points to',
    );
  }
  const added = [
    file(JOIN_SECRET_PATH, 0o600, secret),
    ...(hostname === undefined ? [] : [file("/etc/hostname", 0o644, `${hostname}\n`)]),
  ];
  const isOther = ({ path }: { path: string }) => !added.some((ours) => ours.path === path);
  const { files, links } = config.storage ?? {};
  const storage = {
    ...config.storage,
    links: links?.filter(isOther),
    files: [...(files ?? []).filter(isOther), ...added],
  };
  return `${JSON.stringify({ ...config, storage })}\n`;
}

function file(path: string, mode: number, contents: string): { path: string; [field: string]: unknown } {
  return { path, mode, overwrite: true, contents: { source: `data:,${encodeURIComponent(contents)}` } };
}

function parseConfig(text: string, source: string): v.InferOutput<typeof Config> {
  // The parser's own message quotes the text, which may hold secrets.
  const json = v.safeParse(v.pipe(v.string(), v.parseJson()), text);
  if (!json.success) {
    const where = / at position \d+/.exec(json.issues[0].message)?.[0] ?? "";
    throw new InputError(`${source} is not valid UTF-8 JSON${where}: pass the worker.ign that the installer wrote`);
  }
  const { issues, output, success } = v.safeParse(Config, json.output);
  if (success) return output;
  const problems = issues.map((issue) => `${v.getDotPath(issue) ?? "the file"}: ${issue.message}`);
  throw new InputError(`${source} is not an Ignition 3 config, such as the installer's worker.ign`, problems);
}
