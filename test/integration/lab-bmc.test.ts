// The lab's BMC and our client could share a misreading of Redfish. These two clients were written by others.
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { LabBmc, USERNAME } from "../lab/bmc/bmc.ts";
import { VENDORS } from "../lab/bmc/vendors.ts";
import { mustRun, runProcess } from "../lab/support/processes.ts";
import { findProgram, lacks } from "../lab/support/requirements.ts";

// Python's requests sends Basic in Latin-1.
const PASSWORD = "plain-ascii";
const NO_PROXY = { no_proxy: "*", NO_PROXY: "*" };

const SUSHY = `
import json, sys, sushy
for url in sys.argv[3:]:
    login = sushy.auth.SessionAuth(sys.argv[1], sys.argv[2])
    [system] = sushy.Sushy(url, auth=login).get_system_collection().get_members()
    states = [system.power_state.value]
    for reset in (sushy.ResetType.GRACEFUL_SHUTDOWN, sushy.ResetType.ON):
        system.reset_system(reset)
        system.refresh()
        states.append(system.power_state.value)
    login.close()
    print(json.dumps({"path": system.path.rstrip("/"), "serials": [system.serial_number.strip(), system.sku], "states": states}))
`;

async function everyVendor() {
  const bmcs = await Promise.all(
    Object.keys(VENDORS).map((vendor: any) => LabBmc.start({ vendor, serial: "LAB0001" })),
  );
  for (const bmc of bmcs) bmc.password = PASSWORD;
  onTestFinished(() => bmcs.forEach((bmc) => bmc.stop()));
  return bmcs;
}

const hasSushy = (await runProcess(["/usr/bin/python3", "-c", "import sushy"])).exitCode === 0;

describe.skipIf(lacks("fence_redfish", ...(hasSushy ? [] : ["python3-sushy"])))("the lab's BMC", () => {
  function fence(bmc, action, password = PASSWORD) {
    const flags = ["--ip=127.0.0.1", `--ipport=${bmc.port}`, `--username=${USERNAME}`, `--password=${password}`];
    return runProcess([findProgram("fence_redfish")!, ...flags, "--ssl-insecure", `--action=${action}`], {
      env: NO_PROXY,
    });
  }

  test("is switched off by fence_redfish, as each vendor, and only with the right password", async () => {
    const bmcs = await everyVendor();
    for (const { exitCode, stderr } of await Promise.all(bmcs.map((bmc) => fence(bmc, "off")))) {
      expect(exitCode, stderr).toBe(0);
    }
    for (const bmc of bmcs) expect([bmc.system.power, bmc.resets]).toEqual(["Off", ["ForceOff"]]);

    expect((await fence(bmcs[0], "status")).stdout).toBe("Status: OFF\n");
    expect((await fence(bmcs[0], "on", "wrong")).exitCode).toBe(1);
    expect(bmcs[0]!.system.power).toBe("Off");
  });

  test("is read and switched by sushy, in a session", async () => {
    const bmcs = await everyVendor();
    const authority = join(await mkdtemp(join(tmpdir(), "bmc-")), "ca.pem");
    for (const bmc of bmcs) bmc.renewCertificate(bmcs[0]!.certificate);
    await writeFile(authority, bmcs[0]!.certificate.cert);
    const urls = bmcs.map(({ port }) => `https://127.0.0.1:${port}`);
    const env = { ...NO_PROXY, REQUESTS_CA_BUNDLE: authority };
    const lines = await mustRun(["/usr/bin/python3", "-c", SUSHY, USERNAME, PASSWORD, ...urls], { env });
    expect(
      lines
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toEqual(
      bmcs.map(({ system }) => ({
        path: system.path,
        serials: expect.arrayContaining(["LAB0001"]),
        states: ["On", "Off", "On"],
      })),
    );
    for (const bmc of bmcs) expect([bmc.resets, bmc.sessions.size]).toEqual([["GracefulShutdown", "On"], 0]);
  });
});
