/** How each vendor's BMC differs, as its documents and other clients' bug reports tell. None was seen at first hand. */

export interface Hardware {
  readonly serial: string;
  readonly uuid: string;
}

export interface Answer {
  readonly status: number;
  readonly messageId?: string;
}

export interface Profile {
  readonly manufacturer: string;
  readonly systemId: (hardware: Hardware) => string;
  /** The system's fields that say what it is. */
  readonly identity: (hardware: Hardware) => object;
  /** Where the reset types are listed. */
  readonly resetTypesIn: "action" | "actionInfo";
  /** The answer to a reset that asks for the present state. */
  readonly alreadySo: Answer;
  readonly busy: Answer;
  readonly sessions: number;
  readonly noMoreSessions: Answer;
  /** After this many wrong passwords in a row, the right one is refused too. */
  readonly lockAfter: number;
  /** Whether its links end with a slash. */
  readonly trailingSlash?: boolean;
}

function reversedUuid(uuid: string): string {
  const groups = uuid.split("-");
  return [
    ...groups.slice(0, 3).map((group) => Buffer.from(group, "hex").reverse().toString("hex")),
    ...groups.slice(3),
  ].join("-");
}

const STANDARD = {
  systemId: () => "1",
  identity: ({ serial, uuid }: Hardware) => ({ SerialNumber: serial, UUID: uuid }),
  resetTypesIn: "action",
  alreadySo: { status: 204 },
  busy: { status: 503, messageId: "Base.1.12.ServiceTemporarilyUnavailable" },
  sessions: 16,
  noMoreSessions: { status: 503, messageId: "Base.1.12.SessionLimitExceeded" },
  lockAfter: 5,
} as const;

const ILO_WRONG_STATE = { status: 400, messageId: "iLO.2.15.InvalidOperationForSystemState" };

export const VENDORS = {
  dell: {
    ...STANDARD,
    manufacturer: "Dell Inc.",
    systemId: () => "System.Embedded.1",
    identity: ({ serial, uuid }) => ({ SKU: serial, SerialNumber: "CNLAB0012345", UUID: uuid }),
    alreadySo: { status: 409, messageId: "IDRAC.2.8.PSU501" },
    busy: { status: 409, messageId: "IDRAC.2.8.PSU501" },
    sessions: 8,
    noMoreSessions: { status: 503, messageId: "IDRAC.2.8.RAC0218" },
    lockAfter: 3,
  },
  hpe: {
    ...STANDARD,
    manufacturer: "HPE",
    identity: ({ serial, uuid }) => ({ SerialNumber: serial.padEnd(16), SKU: "P00000-B21", UUID: uuid.toUpperCase() }),
    alreadySo: ILO_WRONG_STATE,
    busy: ILO_WRONG_STATE,
    lockAfter: 1,
    trailingSlash: true,
  },
  supermicro: {
    ...STANDARD,
    manufacturer: "Supermicro",
    identity: ({ serial, uuid }) => ({ SerialNumber: serial, SKU: "To be filled by O.E.M.", UUID: reversedUuid(uuid) }),
    resetTypesIn: "actionInfo",
    lockAfter: 3,
  },
  lenovo: {
    ...STANDARD,
    manufacturer: "Lenovo",
    identity: ({ serial, uuid }) => ({ SerialNumber: serial, SKU: "7X00CTO1WW", UUID: uuid }),
  },
  openbmc: { ...STANDARD, manufacturer: "", systemId: () => "system", resetTypesIn: "actionInfo", sessions: 200 },
  cisco: { ...STANDARD, manufacturer: "Cisco Systems Inc", systemId: ({ serial }) => serial },
} satisfies Record<string, Profile>;

export type Vendor = keyof typeof VENDORS;
