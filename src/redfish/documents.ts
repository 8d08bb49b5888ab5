/** What a BMC sends, parsed once. Only checked and bounded values leave this file, apart from links. */
import * as v from "valibot";
import { parseSerial, parseUuid } from "../api/hardware.ts";
import { type DnsName, parseDnsName } from "../net/dns-name.ts";

const POWER_STATES = ["On", "Off", "PoweringOn", "PoweringOff", "Paused"] as const;
export type PowerState = (typeof POWER_STATES)[number] | "Unknown";

export interface System {
  readonly serial: string | undefined;
  readonly uuid: string | undefined;
  readonly hostName: DnsName | undefined;
  readonly power: PowerState;
  readonly reset: ResetAction | undefined;
}

export interface ResetAction {
  readonly target: string;
  /** It can be absent or garbled, so it only ever explains a refusal. */
  readonly allowed: readonly string[] | undefined;
  /** Where some vendors keep that list. */
  readonly infoLink: string | undefined;
}

/** Vendors send null, or another type, for what they do not know. */
function lenient<T>(schema: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, T | undefined> {
  return v.optional(v.fallback(v.optional(schema), undefined));
}

const Text = v.pipe(v.string(), v.maxLength(1024));
const Link = v.object({ "@odata.id": Text });
const Words = v.pipe(v.array(v.pipe(v.string(), v.regex(/^[A-Za-z]{1,32}$/))), v.maxLength(16));

const Root = v.object({ Systems: Link });
const Collection = v.object({ Members: v.array(Link), "Members@odata.nextLink": lenient(Text) });
const Reset = v.object({
  target: Text,
  "ResetType@Redfish.AllowableValues": lenient(Words),
  "@Redfish.ActionInfo": lenient(Text),
});
const ComputerSystem = v.object({
  "@odata.id": Text,
  Manufacturer: lenient(Text),
  SerialNumber: lenient(Text),
  SKU: lenient(Text),
  UUID: lenient(Text),
  HostName: lenient(Text),
  PowerState: lenient(v.picklist(POWER_STATES)),
  Actions: lenient(v.object({ "#ComputerSystem.Reset": Reset })),
});
const ActionInfo = v.object({ Parameters: v.array(v.object({ Name: Text, AllowableValues: lenient(Words) })) });
const Failure = v.object({
  error: v.object({
    code: lenient(Text),
    "@Message.ExtendedInfo": lenient(v.array(v.object({ MessageId: Text }))),
  }),
});

function parse<T>(schema: v.GenericSchema<unknown, T>, body: unknown): T | undefined {
  const result = v.safeParse(schema, body, { abortEarly: true });
  return result.success ? result.output : undefined;
}

/** The link to the systems. */
export function parseRoot(body: unknown): string | undefined {
  return parse(Root, body)?.Systems["@odata.id"];
}

export function parseCollection(body: unknown): { links: string[]; next: string | undefined } | undefined {
  const page = parse(Collection, body);
  return page && { links: page.Members.map((link) => link["@odata.id"]), next: page["Members@odata.nextLink"] };
}

export function parseSystem(body: unknown): System | undefined {
  const system = parse(ComputerSystem, body);
  if (system === undefined) return undefined;
  const reset = system.Actions?.["#ComputerSystem.Reset"];
  // The serial that a Dell host knows is its service tag. Its SerialNumber is another number.
  const serial = /^dell/i.test(system.Manufacturer ?? "") ? system.SKU : system.SerialNumber;
  return {
    serial: parseSerial(serial ?? ""),
    uuid: parseUuid(system.UUID ?? ""),
    hostName: parseDnsName(system.HostName ?? ""),
    power: system.PowerState ?? "Unknown",
    reset: reset && {
      target: reset.target,
      allowed: reset["ResetType@Redfish.AllowableValues"],
      infoLink: reset["@Redfish.ActionInfo"],
    },
  };
}

export function parseAllowedResets(body: unknown): readonly string[] | undefined {
  return parse(ActionInfo, body)?.Parameters.find(({ Name }) => Name === "ResetType")?.AllowableValues;
}

/** The last word of an error's ID, such as `RAC0218` in `IDRAC.2.8.RAC0218`. Its free text is never shown. */
export function parseMessageId(body: unknown): string | undefined {
  const error = parse(Failure, body)?.error;
  return /\.([A-Za-z0-9]{1,64})$/.exec(error?.["@Message.ExtendedInfo"]?.[0]?.MessageId ?? error?.code ?? "")?.[1];
}
