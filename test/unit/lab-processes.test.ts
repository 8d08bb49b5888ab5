import { expect, test } from "vitest";
import { eventually } from "../lab/support/eventually.ts";
import { runProcess, startProcess } from "../lab/support/processes.ts";

test("a lab's children die with it, even when it is killed outright", async () => {
  const script = `
    import { startProcess } from ${JSON.stringify(new URL("../lab/support/processes.ts", import.meta.url))};
    const child = startProcess(["sleep", "60"]);
    setImmediate(() => console.log(\`child \${child.pid}.\`));
  `;
  const lab = startProcess([process.execPath, "--input-type=module", "-e", script]);
  const pid = Number((await lab.waitForOutput(/child (\d+)\./))[1]);
  expect(process.kill(pid, 0)).toBe(true);

  await lab.stop("SIGKILL");
  await eventually(() => expect(() => process.kill(pid, 0)).toThrow("ESRCH"));
});

test("a program that does not exist is named in the outcome", async () => {
  expect((await runProcess(["no-such-program"])).stderr).toContain("no-such-program ENOENT");
});
