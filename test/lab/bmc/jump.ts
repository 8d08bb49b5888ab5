import { mkdtemp, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { shellWord } from "../../../src/text/shell-word.ts";
import type { Rollcall } from "../cluster/rollcall.ts";
import type { Namespaces } from "../hosts/namespaces.ts";
import { type Outcome, runProcess } from "../support/processes.ts";
import { findProgram } from "../support/requirements.ts";
import { PASSWORD } from "./bmc.ts";

/** The CLI with `--jump`, the password on its input, and an `ssh` that runs where a pool's jump host listens and knows its key. */
export async function jumpingCli(
  lab: Rollcall,
  network: Namespaces,
  { identity, hostKey }: { identity: string; hostKey: string },
): Promise<(...args: string[]) => Promise<Outcome>> {
  const dir = await mkdtemp(join(lab.cluster.dir, "ssh-"));
  await writeFile(join(dir, "known_hosts"), `[127.0.0.1]:2222 ${hostKey}\n`);
  const settings = ["-F/dev/null", `-i${identity}`, "-oIdentityAgent=none", `-oUserKnownHostsFile=${dir}/known_hosts`];
  const ssh = network.command([findProgram("ssh")!, ...settings]);
  await writeFile(join(dir, "ssh"), `#!/bin/sh\nexec ${ssh.map(shellWord).join(" ")} "$@"\n`, { mode: 0o755 });
  const env = { PATH: dir + delimiter + process.env.PATH };
  return (...args) => runProcess(lab.cliCommand(...args, "--jump=jump@127.0.0.1:2222"), { env, input: PASSWORD });
}
