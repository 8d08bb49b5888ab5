/** The machine's serial and UUID, from whichever tables its firmware has. */
import { type Board, parseSerial, parseUuid } from "../../src/api/hardware.ts";
import { COPIES, type Disk } from "../host/disk.ts";

export const DMI = "/sys/class/dmi/id";
const DEVICE_TREE = "/sys/firmware/devicetree/base";

export function discoverBoard(disk: Disk): Board {
  const sources = [fromDmi(disk), fromDeviceTree(disk), fromSysinfo(disk)];
  return {
    serial: sources.find(({ serial }) => serial !== undefined)?.serial,
    uuid: sources.find(({ uuid }) => uuid !== undefined)?.uuid,
  };
}

/** The chassis comes last, because blades share theirs. */
function fromDmi(disk: Disk): Board {
  const read = (name: string) => disk.read(`${DMI}/${name}`);
  return {
    serial: first(["product_serial", "board_serial", "chassis_serial"], read, parseSerial),
    uuid: first(["product_uuid"], read, parseUuid),
  };
}

/** Power and Arm. A partition or a guest is shown the serial of the whole machine, which does not identify it. */
function fromDeviceTree(disk: Disk): Board {
  // Container runtimes mask /sys/firmware, so the launcher copies these properties.
  const read = (name: string) => disk.read(`${COPIES}/devicetree/${name}`) ?? disk.read(`${DEVICE_TREE}/${name}`);
  const uuids = ["vm,uuid", "ibm,partition-uuid"];
  const isPartition = [...uuids, "ibm,partition-name"].some((name) => read(name) !== undefined);
  return {
    serial: isPartition ? undefined : first(["serial-number", "system-id"], read, parseSerial),
    uuid: first(uuids, read, parseUuid),
  };
}

/** IBM Z. VM00 is the innermost guest. One that has no UUID does not take its LPAR's, which its neighbours share. */
function fromSysinfo(disk: Disk): Board {
  const text = disk.read("/proc/sysinfo") ?? "";
  const read = (name: string) => new RegExp(`^${name}:(.*)`, "m").exec(text)?.[1];
  const level = ["VM00", "LPAR"].find((name) => text.includes(`\n${name} `));
  return level === undefined
    ? { serial: first(["Sequence Code"], read, parseSerial) }
    : { uuid: first([`${level} UUID`], read, parseUuid) };
}

function first(
  names: readonly string[],
  read: (name: string) => string | undefined,
  parse: (text: string) => string | undefined,
): string | undefined {
  for (const name of names) {
    const value = parse(read(name) ?? "");
    if (value !== undefined) return value;
  }
  return undefined;
}
