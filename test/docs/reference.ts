/** The pages that are written from the code. `npm test -- test/unit/docs.test.ts --update` writes them again. */
import { format, resolveConfig } from "prettier";
import { AGENT_REASONS } from "../../src/api/agent-reasons.ts";
import { HOST_MACHINES } from "../../src/api/machine-kind.ts";
import { REASONS, STEPS } from "../../src/api/reasons.ts";
import { crd, definitionsFor } from "../../src/install/manifests/crds.ts";
import { HOST_POOL_DEFINITION } from "../../src/pools/api/host-pool.ts";
import { POOL_REASONS } from "../../src/pools/api/reasons.ts";
import { bundle, rollcallCommand } from "../lab/cluster/rollcall.ts";
import { mustRun } from "../lab/support/processes.ts";

const GENERATED = "<!-- Written from the code by test/docs/reference.ts. -->";

function table(head, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

async function page(...blocks) {
  const options = await resolveConfig(import.meta.filename);
  return format([GENERATED, ...blocks].join("\n\n"), { ...options, parser: "markdown" });
}

/** The help of a command and of every command under it. */
async function help(path) {
  const text = await mustRun(rollcallCommand(...path, "--help"));
  const sections = text
    .split("\n\n")
    .filter((section) => /^(?!Options|Global|Arguments|Examples|Usage)[\w ]+:\n/.test(section));
  const children = sections.flatMap((section) =>
    [...section.matchAll(/^ {2}(?!help\b)([a-z][\w-]*)/gm)].map(([, name]) => name),
  );
  const own = path.length === 0 ? text : text.replace(/Global Options:\n(.+\n)+\n?/, "");
  const blocks = [`## ${["rollcall", ...path].join(" ")}`, `\`\`\`text\n${own.trim()}\n\`\`\``];
  for (const child of children) blocks.push(...(await help([...path, child])));
  return blocks;
}

export async function commandsPage() {
  const agent = await mustRun([process.execPath, bundle("agent"), "--help"]);
  return page(
    "# Commands",
    "Data goes to stdout and logs to stderr. A command that deletes or reboots anything shows its plan and asks; " +
      "`--dry-run` stops there and `--yes` does not ask. `ROLLCALL_DEBUG=1` adds a stack trace to an error. " +
      "`dist/controller.js` takes the flags of `rollcall controller`.",
    ...(await help([])),
    "## The agent",
    `\`\`\`text\n${agent.trim()}\n\`\`\``,
  );
}

function fieldRows(schema, path) {
  const inner = schema.items ?? schema;
  const scalar = (one) => one.enum?.join(", ") ?? one.format ?? one.type;
  const kind = inner.additionalProperties ? "map" : scalar(inner);
  const row = [`\`${path}\``, schema.items ? `list of ${kind}` : kind, schema.description ?? ""];
  const prefix = schema.items ? `${path}[]` : path;
  const isOpaque = /(conditions|retired|identity)$/.test(path);
  const children = Object.entries(isOpaque ? {} : (inner.properties ?? {}));
  return [
    ...(path.includes(".") ? [row] : []),
    ...children.flatMap(([name, child]) => fieldRows(child, `${prefix}.${name}`)),
  ];
}

export function resourcesPage() {
  const sections = [...definitionsFor(HOST_MACHINES), HOST_POOL_DEFINITION].flatMap((definition) => {
    const { spec, status } = crd(definition).spec.versions[0].schema.openAPIV3Schema.properties;
    const namespace = definition.resource.kind === HOST_MACHINES.kind ? HOST_MACHINES.namespace : "rollcall";
    const scope = definition.resource.namespaced ? `It is in the namespace \`${namespace}\`.` : "It is cluster-scoped.";
    const rows = [...fieldRows(spec, "spec"), ...(status ? fieldRows(status, "status") : [])];
    return [
      `## ${definition.resource.kind}`,
      `${definition.description} ${scope}`,
      table(["Field", "Type", "Meaning"], rows),
    ];
  });
  return page(
    "# Resources",
    "All are in `rollcall.internal/v1alpha1`. The annotations on Machines and Nodes are in " +
      "[the architecture](architecture.md#who-writes-what).",
    ...sections,
  );
}

function reasonRows(entries) {
  const code = (remedy) =>
    remedy.replace(
      /\b(rollcall|oc|journalctl|systemctl|hostnamectl|chronyc|df|ip)\b(?=[ -])(?!.*: (rollcall|oc) ).*$/,
      "`$&`",
    );
  const rows = entries.map(([reason, { meaning, remedy }]) => [`\`${reason}\``, meaning, code(remedy)]);
  return table(["Reason", "Meaning", "What to do"], rows);
}

export function troubleshootingPage() {
  const steps = STEPS.flatMap((step) => [
    `### ${step[0].toUpperCase()}${step.slice(1)}`,
    reasonRows(Object.entries(REASONS).filter(([, entry]) => entry.step === step)),
  ]);
  return page(
    "# Troubleshooting",
    "```sh\nrollcall explain w07    # the first step that blocks this host, and the command that fixes it\n" +
      "rollcall doctor         # the installation and the whole fleet\n```",
    "`explain` exits with 3 when a step blocks, and `doctor` with 1 when a check fails; a warning alone leaves it at 0. " +
      "A reason is spelled the same in a condition, an Event, the `rollcall_refusals_total` metric, the host's login " +
      "banner and these commands. NAME stands for the host.",
    "## Reasons, by the step of the join",
    ...steps,
    "## Reasons that only the host shows",
    "See them on its console, or with `rollcall-agent status`. Those from before the agent runs are in " +
      "[On the host](host.md#ask-a-host-how-it-is-doing).",
    reasonRows(Object.entries(AGENT_REASONS)),
    "## Reasons of a HostPool",
    "NAME stands for the pool.",
    reasonRows(Object.entries(POOL_REASONS)),
  );
}
