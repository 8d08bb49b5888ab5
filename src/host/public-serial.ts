/** Whether the cluster has given a host's serial away. Every kubelet can read Nodes, and PXE broadcasts a UUID. */
import { parseUuid, uuidSpellings } from "../api/hardware.ts";
import type { RetiredEntry } from "../api/host.ts";
import { expectedMatch, identityOf } from "./proofs.ts";
import { knownPin, stateOf, type Target } from "./state.ts";

/** Below this, a serial turns up in a UUID or a name by chance. */
const SHORTEST = 5;

/** The serial that the old host presented, if its UUID, its node name or its Node's labels show it. */
export function publicSerialOf(target: Target): Pick<RetiredEntry, "publicSerial"> {
  const { node, nodeName = "" } = target;
  const pin = knownPin(stateOf(target));
  const identity = identityOf(target);
  const serial = identity.serial ?? ((pin ?? node) && expectedMatch(target).serial);
  if (serial === undefined) return {};
  const uuids = [identity.uuid, node?.status?.nodeInfo?.systemUUID].flatMap((text) => parseUuid(text ?? "") ?? []);
  const texts = [nodeName, ...Object.values(node?.metadata.labels ?? {}), ...uuids].map(bare);
  const wanted = bare(serial);
  const isShown = texts.some((text) => text.includes(wanted)) || uuids.some((uuid) => isBuiltFrom(uuid, wanted));
  // Two hosts have presented a contested serial, so one of them is not its owner.
  const isPublic = (wanted.length >= SHORTEST && isShown) || pin?.contestedBy !== undefined;
  return isPublic ? { publicSerial: serial } : {};
}

function bare(text: string): string {
  return text.toUpperCase().replace(/[^A-Z0-9]/g, "");
}

/**
 * Dell and HPE put the serial's characters among the UUID's bytes, in orders that differ and, in Dell's case, some with
 * the top bit set. VMware's serial is the UUID after a prefix.
 */
function isBuiltFrom(uuid: string, serial: string): boolean {
  if (uuidSpellings(uuid).some((spelling) => serial.includes(bare(spelling)))) return true;
  const left = [...Buffer.from(bare(uuid), "hex")].map((byte) => String.fromCharCode(byte & 0x7f).toUpperCase());
  return Array.from(serial).every((character) => left.includes(character) && left.splice(left.indexOf(character), 1));
}
