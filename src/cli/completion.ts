import { Argument, type Command, Help } from "commander";
import { HOSTS } from "../api/host.ts";
import { SummaryKube } from "../diagnosis/read/summary-kube.ts";
import { tableOf } from "../diagnosis/read/table.ts";
import { STATES } from "../diagnosis/rows.ts";
import { Kube } from "../kube/client.ts";
import { kubeconfigSource } from "../kube/kubeconfig.ts";
import { Transport } from "../kube/transport.ts";
import { command } from "./ui/command.ts";
import { printLines } from "./ui/terminal.ts";

/** Each shell hands the line back to us, so that completion never falls behind the commands. No match means files. */
const SCRIPTS: Readonly<Record<string, readonly string[]>> = {
  bash: [
    '_rollcall() { mapfile -t COMPREPLY < <(rollcall completion bash --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null); }',
    "complete -o default -F _rollcall rollcall",
  ],
  zsh: [
    "(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }",
    "_rollcall() {",
    '  local -a found=(${(f)"$(rollcall completion zsh --line "${words[1,CURRENT]}" 2>/dev/null)"})',
    "  compadd -a found || _files",
    "}",
    "compdef _rollcall rollcall",
  ],
  fish: ["complete -c rollcall -a '(rollcall completion fish --line (commandline -cp) 2>/dev/null)'"],
};

const GIVE_UP_AFTER_MS = 3000;

export function completionCommand(): Command {
  return command("completion", "Print the script that completes commands, flags and host names in a shell", [
    "source <(rollcall completion bash)",
    "source <(rollcall completion zsh)",
    "rollcall completion fish | source",
  ])
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .option("--line <text>", "print the completions of this command line, as the script does")
    .action(async (shell: string, { line }: { line?: string }, running: Command) => {
      if (line === undefined) return printLines(SCRIPTS[shell] ?? []);
      setTimeout(() => process.exit(), GIVE_UP_AFTER_MS).unref();
      const words = line.trimStart().split(/\s+/).slice(1);
      const partial = words.pop() ?? "";
      printLines(
        (await candidates(running.parent ?? running, words, partial)).filter((word) => word.startsWith(partial)),
      );
    });
}

async function candidates(root: Command, words: readonly string[], partial: string): Promise<readonly string[]> {
  const current = words.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    root,
  );
  const options = [...new Help().visibleOptions(current), ...root.options];
  const awaitsValue = options.find(
    ({ long, short, required }) => required && [long, short].includes(words.at(-1) ?? ""),
  );
  if (awaitsValue?.long === "--state") return STATES;
  if (awaitsValue !== undefined) return awaitsValue.argChoices ?? [];
  if (partial.startsWith("-")) return [...new Set(options.flatMap(({ long }) => long ?? []))];
  if (current.commands.length > 0) return current.commands.map((child) => child.name());

  const [argument] = current.registeredArguments;
  if (!/^(names?|host)$/.test(argument?.name() ?? "")) return argument?.argChoices ?? [];
  const valueOf = (flag: string) => (words.includes(flag) ? words[words.indexOf(flag) + 1] : undefined);
  const kube = new Kube(
    new Transport(kubeconfigSource({ kubeconfig: valueOf("--kubeconfig"), context: valueOf("--context") })),
  );
  return (await tableOf(new SummaryKube(kube), HOSTS)).map((row) => String(row["Name"]));
}
