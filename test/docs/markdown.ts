import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const REPOSITORY = join(import.meta.dirname, "../..");

export const PAGES = [
  ...readdirSync(REPOSITORY).filter((name) => name.endsWith(".md")),
  ...readdirSync(join(REPOSITORY, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];

export function read(page: string): string {
  return readFileSync(join(REPOSITORY, page), "utf8");
}

/** The text of each fenced block in the language, without the indent that a list gives it. */
export function blocks(page: string, language: string): string[] {
  const fenced = read(page).matchAll(new RegExp(`^( *)\`\`\`${language}\\n([^]*?)^\\1\`\`\``, "gm"));
  return [...fenced].map(([, indent, text]) => text!.replace(new RegExp(`^${indent}`, "gm"), ""));
}

/** Every command of the page's shell blocks, and every prompt of its console blocks. */
export function commands(page: string): string[] {
  const typed = blocks(page, "sh").flatMap((text) => text.replace(/\\\n\s*/g, "").split("\n"));
  const prompts = blocks(page, "console").flatMap((text) => [...text.matchAll(/^\$ (.*)/gm)].map(([, line]) => line!));
  return [...prompts, ...typed].map((line) => line.replace(/\s+# .*/, "").trim()).filter(Boolean);
}
