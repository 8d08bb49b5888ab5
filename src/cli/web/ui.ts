import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Command } from "commander";
import { jumpOption } from "../power/options.ts";
import { command } from "../ui/command.ts";
import { checked } from "../ui/options.ts";
import type * as web from "./serve.ts";

const port = checked(
  (text) => (/^[1-9]\d*$/.test(text) && Number(text) <= 65_535 ? Number(text) : undefined),
  "a port from 1 to 65535",
);

export function uiCommand(): Command {
  return command("ui", "Show the fleet on a live page in your browser", [
    "rollcall ui",
    "rollcall ui --port 8443 --no-open",
  ])
    .option("--port <number>", "the port on 127.0.0.1 (default: any free one)", port)
    .option("--no-open", "only print the URL, and start no browser")
    .addOption(jumpOption())
    .action((_, running: Command) => loadServer().serve(running.optsWithGlobals<web.ServeOptions>()));
}

/** The server is a bundle of its own, so that no other command pays for loading it. */
function loadServer(): typeof web {
  const bundle = join(__dirname, "web.js");
  if (!existsSync(bundle)) throw new Error(`${bundle} is missing: install the whole package, and not just one file`);
  return createRequire(bundle)(bundle) as typeof web;
}
