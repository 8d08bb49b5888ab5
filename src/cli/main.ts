import { program } from "./program.ts";
import { reportFailure } from "./ui/failure.ts";

// A reader such as `head` may close the pipe before we are done.
process.stdout.on("error", () => process.exit());

program()
  .parseAsync()
  .catch((error: unknown) => (process.exitCode = reportFailure(error)));
