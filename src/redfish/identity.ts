/** Whether a BMC's system is the hardware that a Host stands for. */
import { isSameSerial, isSameUuid } from "../api/hardware.ts";
import { canonicalMatch, type Match } from "../api/host.ts";
import { BmcError } from "./bmc-error.ts";

export type Identity = Pick<Match, "serial" | "uuid">;

/** Gives nothing if at least one of serial and UUID is known on both sides, and each that is agrees. */
export function checkIdentity(expected: Identity, found: Identity): BmcError | undefined {
  const { serial, uuid } = canonicalMatch(expected);
  const compared = [
    { field: "serial", ours: serial, theirs: found.serial, agrees: isSameSerial(serial, found.serial) },
    { field: "UUID", ours: uuid, theirs: found.uuid, agrees: isSameUuid(uuid, found.uuid) },
  ].filter(({ ours, theirs }) => ours !== undefined && theirs !== undefined);
  if (compared.length === 0) {
    return new BmcError("HardwareUnknown", "the BMC and the Host have no serial or UUID that can be compared");
  }
  const wrong = compared.find(({ agrees }) => !agrees);
  return wrong && new BmcError("WrongHardware", `the BMC has the ${wrong.field} ${wrong.theirs}, not ${wrong.ours}`);
}
