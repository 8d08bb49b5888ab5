/** Hosts that release 0.1.0 pinned, whose hardware today's agent reads differently. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startCluster } from "../lab/cluster/cluster.ts";
import { HOSTS } from "../lab/cluster/paths.ts";
import { install, Rollcall } from "../lab/cluster/rollcall.ts";
import type { LabHost } from "../lab/hosts/rollcall-host.ts";
import { lacksRelease } from "../lab/release/build.ts";
import { Release } from "../lab/release/release.ts";

const DMI = "sys/class/dmi/id";
const UUID = "a1b2c3d4-e5f6-0718-293a-4b5c6d7e8f90";
const SWAPPED = "d4c3b2a1-f6e5-1807-293a-4b5c6d7e8f90";

const FIRMWARE = {
  board: { [`${DMI}/product_serial`]: "Default string\n", [`${DMI}/board_serial`]: "BRD-7101\n" },
  placeholder: { [`${DMI}/product_serial`]: "Not Supported\n" },
  both: { [`${DMI}/product_serial`]: "TBD by ODM\n", [`${DMI}/chassis_serial`]: "CHS-7103\n" },
  padded: { [`${DMI}/product_serial`]: "PAD-7104\0\0\n" },
  "no-uuid": { [`${DMI}/product_uuid`]: "0a0a0a0a-0a0a-0a0a-0a0a-0a0a0a0a0a0a\n" },
  power: {
    [`${DMI}/product_serial`]: "",
    [`${DMI}/product_uuid`]: "",
    "sys/firmware/devicetree/base/ibm,partition-uuid": "5e0f1c52-93ab-4d07-8c11-72be40d6a716\0",
  },
  swapped: { [`${DMI}/product_uuid`]: `${UUID}\n` },
};

describe.skipIf(lacksRelease())("after an upgrade from 0.1.0", () => {
  let lab: Rollcall;
  let release: Release;
  const hosts: Record<string, LabHost> = {};
  const answers = (ask) =>
    Promise.all(Object.keys(FIRMWARE).map(async (name) => [name, (await ask(hosts[name])).exitCode]));
  const noRefusals = Object.keys(FIRMWARE).map((name) => [name, 0]);

  beforeAll(async () => {
    lab = new Rollcall(await startCluster());
    release = await Release.on(lab);
    await install(lab.cluster, ["--host-pools"]);
    const controller = await release.startController();
    const pinning = Object.entries(FIRMWARE).map(async ([name, files]) => {
      const host = (hosts[name] = await lab.host({ hostname: name }));
      await host.write(files);
      await release.register(host);
      await release.cli("approve", name, "--fingerprint", await host.fingerprint());
      expect(await release.register(host)).toMatchObject({ exitCode: 0 });
    });
    await Promise.all(pinning);
    await controller.stop();
    await lab.startController();
  });
  afterAll(() => lab?.stop());

  test("the new agent checks in, and nobody is said to have accepted new hardware", async () => {
    // A firmware update that raises the SMBIOS version makes the kernel read the same bytes the other way round.
    await hosts.swapped!.write({ [`${DMI}/product_uuid`]: `${SWAPPED}\n` });
    expect(await answers((host) => host.register())).toEqual(noRefusals);
    const events = await lab.admin.list("/api/v1/events");
    expect(events.filter(({ reason }) => reason === "HardwareAccepted")).toEqual([]);
  });

  test("from then on the better reading counts: a change that 0.1.0 could not see is other hardware", async () => {
    await lab.admin.patch(`${HOSTS}/board`, { spec: { approval: null } });
    await hosts.board!.write({ [`${DMI}/board_serial`]: "BRD-9999\n" });
    expect(await hosts.board!.register()).toMatchObject({ reason: "HardwareChanged" });
  });

  test("a Host that lists a UUID as the BMC writes it admits the machine", async () => {
    await lab.configure({ admitBy: ["UUID"] });
    const host = await lab.host({ hostname: "bmc", uuid: "00112233-4455-6677-8899-aabbccddeeff" });
    await lab.list("bmc", { match: { uuid: "33221100-5544-7766-8899-AABBCCDDEEFF" } });
    expect((await host.agent("once", "--timeout=20").exited).exitCode).toBe(0);
  });
});
