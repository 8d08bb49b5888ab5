/** The parts of systemd's syntax that decide a service's command line: systemd.syntax(7) and systemd.exec(5). */

export type Assignment = readonly [name: string, value: string];

/** The settings in a unit file's `[Service]` sections, with comments dropped and continued lines joined. */
export function serviceSettings(text: string): Assignment[] {
  const lines = text.split(/\r?\n/).filter((line) => !/^\s*[#;]/.test(line));
  const settings: Assignment[] = [];
  let section = "";
  for (const line of lines.join("\n").replaceAll("\\\n", " ").split("\n")) {
    if (line.trim().startsWith("[")) section = line.trim();
    else if (section === "[Service]") settings.push(...splitAssignment(line));
  }
  return settings.map(([name, value]) => [name.trim(), value.trim()]);
}

export function splitAssignment(text: string): Assignment[] {
  const at = text.indexOf("=");
  return at === -1 ? [] : [[text.slice(0, at), text.slice(at + 1)]];
}

const QUOTED = /"(?:\\.|[^"\\])*"|'[^']*'/.source;
const WORD = new RegExp(`(?:${QUOTED}|\\\\.|[^\\s"'\\\\])+`, "gs");
/** In an environment file, a quote counts only at the start of a value, and may then span lines. */
const VARIABLE = new RegExp(`^[ \\t]*(\\w+)[ \\t]*=[ \\t]*((?:${QUOTED})*)((?:\\\\.|[^\\\\\\n])*)`, "gms");

export function splitWords(text: string): string[] {
  return (text.match(WORD) ?? []).map(unquote);
}

export function parseEnvironmentFile(text: string): Assignment[] {
  return [...text.matchAll(VARIABLE)].map(([, name = "", quoted = "", plain = ""]) => [
    name,
    unquote(quoted) + unescape(plain.trimEnd()),
  ]);
}

function unquote(text: string): string {
  return text.replace(
    /"((?:\\.|[^"\\])*)"|'([^']*)'|\\./gs,
    (escape, double?: string, single?: string) => single ?? unescape(double ?? escape),
  );
}

function unescape(text: string): string {
  return text.replace(/\\\n|\\(.)/g, "$1");
}

/** `${NAME}` expands anywhere, and stays within its word. `$NAME` expands only as a word of its own, and is split. */
export function expandVariables(words: readonly string[], environment: ReadonlyMap<string, string>): string[] {
  return words.flatMap((word) =>
    /^\$\w+$/.test(word)
      ? splitWords(environment.get(word.slice(1)) ?? "")
      : word.replace(/\$\$|\$\{(\w+)\}/g, (_, name?: string) => (name ? (environment.get(name) ?? "") : "$")),
  );
}
