import { guardOutput } from "../runtime/output.ts";
import { program } from "./program.ts";
import { reportFailure } from "./ui/failure.ts";
import { remark } from "./ui/terminal.ts";

guardOutput((problem) => remark(`error: ${problem}`));

program()
  .parseAsync()
  .catch((error: unknown) => (process.exitCode = reportFailure(error)));
