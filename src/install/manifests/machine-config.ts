import { gzipSync } from "fflate/browser";
import { shellWord } from "../../text/shell-word.ts";
import { yamlDocuments } from "../../text/yaml.ts";
import type { Manifest } from "./manifest.ts";

export interface MachineConfigOptions {
  /** A MachineConfigPool's name. */
  readonly pool: string;
  /** The Node.js image in which podman runs the agent. */
  readonly image: string;
  /** A Node.js that is already on the hosts, used instead of the image. */
  readonly nodePath?: string | undefined;
  readonly agentBundle: string;
  /** The text of each file in systemd/ and machineconfig/, by its path in the repository. */
  readonly templates: Readonly<Record<string, string>>;
}

interface Entry {
  readonly from: string;
  readonly workersOnly?: boolean;
}

interface FileEntry extends Entry {
  /** Such as `0o644`, which our YAML reader leaves as text. */
  readonly mode: string;
}

interface Template extends Manifest {
  readonly spec: {
    readonly config: {
      readonly storage: { readonly files: FileEntry[] };
      readonly systemd: { readonly units: Entry[] };
    };
  };
}

const TEMPLATE = "machineconfig/machine-config.yaml";
const CONTROL_PLANE_POOLS = new Set(["master", "arbiter"]);

/** The same options give the same bytes everywhere, because any change is rolled out to every node of the pool. */
export function machineConfig({ pool, image, nodePath = "", agentBundle, templates }: MachineConfigOptions): Manifest {
  const sources: Record<string, string> = { ...templates, "dist/agent.js": agentBundle };
  function source(path: string): string {
    const text = sources[path];
    if (text === undefined) throw new Error(`cannot render a MachineConfig: this build of Rollcall lacks ${path}`);
    // A checkout on Windows may have turned the line endings, and bash would choke on them.
    return text.replaceAll("\r\n", "\n");
  }
  const settings = "machineconfig/agent.env";
  sources[settings] = fill(source(settings), { image: shellWord(image), nodePath: shellWord(nodePath) });

  const forPool = <T extends Entry>(entries: T[]) =>
    entries.flatMap(({ workersOnly, ...entry }) => (workersOnly && CONTROL_PLANE_POOLS.has(pool) ? [] : [entry]));
  const [document] = yamlDocuments(source(TEMPLATE), TEMPLATE);
  const template: Template = JSON.parse(JSON.stringify(document), (_, value: unknown) =>
    typeof value === "string" ? fill(value, { pool }) : value,
  );
  const { config } = template.spec;
  const files = forPool(config.storage.files).map(({ from, ...file }) => ({
    ...file,
    mode: Number(file.mode),
    overwrite: true,
    contents: inlineContents(source(from)),
  }));
  const units = forPool(config.systemd.units).map(({ from, ...unit }) => ({ ...unit, contents: source(from) }));
  return { ...template, spec: { config: { ...config, storage: { files }, systemd: { units } } } };
}

function fill(text: string, values: Record<string, string>): string {
  return text.replace(/\$\{(\w+)\}/g, (placeholder, name: string) => values[name] ?? placeholder);
}

/** Every pool gets the same agent, and compressing it is most of the time that a render takes. */
const dataUrls = new Map<string, string>();

/** The MachineConfig operator reads only data: URLs. Node's own zlib varies with its version and with the CPU. */
function inlineContents(text: string): object {
  if (!dataUrls.has(text)) {
    const compressed = gzipSync(Buffer.from(text), { level: 9, mem: 12, mtime: 0 });
    dataUrls.set(text, `data:;base64,${Buffer.from(compressed).toString("base64")}`);
  }
  return { compression: "gzip", source: dataUrls.get(text) };
}
