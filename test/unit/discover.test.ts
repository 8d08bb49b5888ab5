/** What the agent makes of a host's files. */
import { mkdtemp, rm } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { discoverBoard } from "../../agent/discover/board.ts";
import { readKubeletFlags } from "../../agent/discover/kubelet-unit.ts";
import { Disk } from "../../agent/host/disk.ts";
import { writeFiles } from "../lab/hosts/host-files.ts";

async function diskWith(files) {
  const root = await mkdtemp(join(tmpdir(), "rollcall-disk-"));
  onTestFinished(() => rm(root, { recursive: true }));
  await writeFiles(root, files);
  return new Disk(root);
}

const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));
const dmi = (files) => under("sys/class/dmi/id", files);
const deviceTree = (files) => under("sys/firmware/devicetree/base", files);
const sysinfo = (...lines) => ({
  "proc/sysinfo": ["Type:  8561", "Sequence Code:  00000000000A71F8", ...lines].join("\n"),
});
const [ONE, OTHER] = ["7d1e44a0-2c6b-4f19-9a03-c1d2e3f40001", "7d1e44a0-2c6b-4f19-9a03-c1d2e3f40002"];
const LPAR = ["LPAR Number:  11", `LPAR UUID:  ${ONE}`];

test.each([
  [
    "the system's serial first",
    dmi({ product_serial: "S1\n", board_serial: "B1\n", chassis_serial: "C1\n" }),
    { serial: "S1" },
  ],
  [
    "then the board's",
    dmi({ product_serial: "None\n", board_serial: "B1\n", chassis_serial: "C1\n" }),
    { serial: "B1" },
  ],
  [
    "then the chassis's",
    dmi({ product_serial: " \n", board_serial: "SerNum0\n", chassis_serial: "C1\n" }),
    { serial: "C1" },
  ],
  ["no placeholder from any", dmi({ board_serial: "Default string\n", chassis_serial: "Chassis Serial Number\n" }), {}],
  ["no padding", dmi({ product_serial: Buffer.from("S1\xff\xff\n", "latin1") }), { serial: "S1" }],
  ["an Arm board's serial", deviceTree({ "serial-number": "00a4be71\0" }), { serial: "00A4BE71" }],
  ["a whole Power machine's serial", deviceTree({ "system-id": "78A41BX\0" }), { serial: "78A41BX" }],
  [
    "a partition's UUID alone",
    deviceTree({ "system-id": "IBM,0278A41BX\0", "ibm,partition-uuid": `${ONE}\0` }),
    { uuid: ONE },
  ],
  [
    "its neighbour's",
    deviceTree({ "system-id": "IBM,0278A41BX\0", "ibm,partition-uuid": `${OTHER}\0` }),
    { uuid: OTHER },
  ],
  [
    "nothing for a partition with no UUID",
    deviceTree({ "system-id": "IBM,0278A41BX\0", "ibm,partition-name": "p1\0" }),
    {},
  ],
  ["a Power guest's UUID", deviceTree({ "vm,uuid": `${OTHER}\0`, "ibm,partition-uuid": `${ONE}\0` }), { uuid: OTHER }],
  ["an LPAR's UUID alone", sysinfo(...LPAR), { uuid: ONE }],
  ["the innermost guest's UUID", sysinfo(...LPAR, `VM00 UUID:  ${OTHER}`, `VM01 UUID:  ${ONE}`), { uuid: OTHER }],
  ["nothing for a guest with no UUID", sysinfo(...LPAR, "VM00 Name:  LINUX07"), {}],
])("the firmware gives %s", async (_, files, expected) => {
  expect(discoverBoard(await diskWith(files))).toEqual(expected);
});

const service = (...lines) => `[Service]\n${lines.join("\n")}\n`;
const unit = (flags, ...lines) => ({
  "etc/systemd/system/kubelet.service": service(...lines, `ExecStart=/bin/kubelet ${flags}`),
});
const dropIn = (top, name, ...lines) => ({
  [`${top}/systemd/system/kubelet.service.d/${name}.conf`]: service(...lines),
});
const NAMED = "--hostname-override=${N}";

test.each([
  ["a quoted flag", unit('"--hostname-override=a" --v=2'), "a"],
  ["a flag and its value apart, with underscores", unit("--hostname_override 'a'"), "a"],
  ["the last of two flags", unit("--hostname-override=b --hostname-override=a"), "a"],
  ["a specifier", unit(NAMED, "Environment=N=%H-%p"), `${hostname()}-kubelet`],
  ["$NAME as a word", unit("$MORE", 'Environment="MORE=--v=2 --hostname-override=a"'), "a"],
  ["${NAME} as one word", unit("${MORE}", 'Environment="MORE=--v=2 --hostname-override=a"'), undefined],
  ["$NAME inside a word", unit("--hostname-override=$N", "Environment=N=a"), "$N"],
  [
    "a shell",
    {
      "etc/systemd/system/kubelet.service": service(
        "Environment=N=a",
        "ExecStart=/bin/sh -c 'exec kubelet --hostname-override=$N'",
      ),
    },
    "a",
  ],
  [
    "a file over Environment=",
    {
      ...unit(NAMED, "EnvironmentFile=-/etc/k/*.env", "Environment=N=b"),
      "etc/k/1.env": "N=c",
      "etc/k/2.env": "# N=d\n N = 'a'\r\n",
    },
    "a",
  ],
  [
    "a value of several lines",
    { ...unit("$MORE", "EnvironmentFile=/e"), e: 'MORE="--v=2 \\\n--v=3\n--hostname-override=a"\n' },
    "a",
  ],
  [
    "a setting outside [Service]",
    { ...unit(NAMED), "etc/systemd/system/kubelet.service.d/1.conf": "Environment=N=b\n[Unit]\nEnvironment=N=c" },
    undefined,
  ],
  [
    "drop-ins in the order of their names",
    { ...unit(NAMED), ...dropIn("etc", 1, "Environment=N=b"), ...dropIn("usr/lib", 2, "Environment=N=a") },
    "a",
  ],
  [
    "a drop-in that hides its namesake",
    { ...unit(NAMED), ...dropIn("etc", 1, "Environment=N=a"), ...dropIn("run", 1, "Environment=N=b") },
    "a",
  ],
  [
    "a command that is replaced",
    { ...unit("--hostname-override=b"), ...dropIn("run", 1, "ExecStart=", "ExecStart=/bin/kubelet") },
    undefined,
  ],
])("kubelet's unit is read as systemd reads %s", async (_, files, name) => {
  expect(readKubeletFlags(await diskWith(files)).hostnameOverride).toBe(name);
});
