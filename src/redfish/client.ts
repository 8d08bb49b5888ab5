/** The little of Redfish that Rollcall speaks: finding a BMC's systems, reading one, and resetting it. */
import { authorityOf, type BmcAddress, isSystemPath } from "../net/bmc-address.ts";
import { someOf } from "../text/lists.ts";
import { BmcError } from "./bmc-error.ts";
import type { Call, Connection, Reply } from "./connection.ts";
import type { Credentials } from "./credentials.ts";
import { parseCollection, parseMessageId, parseRoot, parseSystem, type System } from "./documents.ts";

const ROOT = "/redfish/v1/";
const MAX_REDIRECTS = 3;
const MAX_SYSTEMS = 32;
/** Only these two keep a POST a POST. */
const REDIRECTS = { GET: [301, 302, 303, 307, 308], POST: [307, 308] };

export class RedfishClient {
  readonly #connection: Connection;
  readonly #address: BmcAddress;
  readonly #systemsLink: string;
  /** Basic authentication needs no logout, whereas an abandoned session uses up one of the few that a BMC allows. */
  readonly #authorization: string;

  private constructor(connection: Connection, address: BmcAddress, systemsLink: string, credentials: Credentials) {
    this.#connection = connection;
    this.#address = address;
    this.#systemsLink = systemsLink;
    this.#authorization = `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
  }

  /** Reads the service root, which needs no login, so that the password is never sent to anything but a BMC. */
  static async open(connection: Connection, address: BmcAddress, credentials: Credentials): Promise<RedfishClient> {
    const reply = await follow(connection, address, { method: "GET", path: ROOT });
    if (reply.status >= 500) throw new BmcError("BadReply", `the BMC answers ${describeReply(reply)}`);
    const systemsLink = reply.status === 200 ? parseRoot(reply.body) : undefined;
    if (systemsLink !== undefined) return new RedfishClient(connection, address, systemsLink, credentials);
    const hint =
      reply.status === 400
        ? ". An iDRAC gives this answer when it is called by any DNS name but its own: try its IP address"
        : "";
    const message = `no Redfish service with systems answers there (HTTP ${reply.status} for ${ROOT})${hint}`;
    throw new BmcError("NotABmc", message);
  }

  /** The path in the address, or else that of every system. */
  async systemPaths(): Promise<string[]> {
    if (this.#address.systemPath !== undefined) return [this.#address.systemPath];
    const paths = new Set<string>();
    let link: string | undefined = this.#systemsLink;
    for (let pages = 1; link !== undefined; pages++) {
      const page: ReturnType<typeof parseCollection> = await this.get(link, parseCollection);
      if (pages > MAX_SYSTEMS || paths.size + page.links.length > MAX_SYSTEMS) {
        throw new BmcError("BadReply", `the BMC lists more than ${MAX_SYSTEMS} systems`);
      }
      for (const member of page.links) paths.add(ownPath(this.#address, member) ?? "");
      link = page.next;
    }
    if (![...paths].every(isSystemPath)) throw new BmcError("BadReply", "the BMC lists a system that is not its own");
    if (paths.size === 0) throw new BmcError("BadReply", "the BMC lists no system");
    return [...paths];
  }

  async onlySystemPath(): Promise<string> {
    const paths = await this.systemPaths();
    if (paths[0] !== undefined && paths.length === 1) return paths[0];
    throw new BmcError("SystemNotFound", `the BMC has several systems, so the address must name one: ${someOf(paths)}`);
  }

  async system(path: string): Promise<System> {
    const reply = await this.#send({ method: "GET", path });
    if (reply.status === 404) throw new BmcError("SystemNotFound", `the BMC has no system ${path}`);
    return documentOf(reply, parseSystem);
  }

  async get<T>(link: string, parse: (body: unknown) => T | undefined): Promise<T> {
    return documentOf(await this.#send({ method: "GET", path: link }), parse);
  }

  post(link: string, body: object): Promise<Reply> {
    return this.#send({ method: "POST", path: link, body });
  }

  async #send(call: Call): Promise<Reply> {
    const path = ownPath(this.#address, call.path);
    if (path === undefined) throw new BmcError("BadReply", "the BMC links to another address");
    const reply = await follow(this.#connection, this.#address, { ...call, path, authorization: this.#authorization });
    if (reply.status === 403) throw new BmcError("BmcForbids", `the BMC forbids this request: ${describeReply(reply)}`);
    if (reply.status !== 401) return reply;
    // OpenBMC can be built without Basic, and then leaves it out of this header.
    const offersBasic = /\bbasic\b/i.test(reply.headers["www-authenticate"] ?? "");
    const alternative = offersBasic ? "" : ", or has Basic authentication turned off";
    throw new BmcError("LoginRefused", `the BMC refuses the user name or the password${alternative}`);
  }
}

/** Where a link leads on this BMC, or nothing if it leads elsewhere. */
function ownPath(address: BmcAddress, link: string): string | undefined {
  const { origin } = new URL(`https://${authorityOf(address)}`);
  const url = URL.parse(link, origin);
  return url?.origin === origin ? url.pathname + url.search : undefined;
}

/** A redirect that leads elsewhere is not followed, and is then the reply. */
async function follow(connection: Connection, address: BmcAddress, call: Call, left = MAX_REDIRECTS): Promise<Reply> {
  const reply = await connection.send(call);
  const location = REDIRECTS[call.method].includes(reply.status) ? reply.headers.location : undefined;
  const path = location === undefined ? undefined : ownPath(address, location);
  return path === undefined || left === 0 ? reply : follow(connection, address, { ...call, path }, left - 1);
}

function documentOf<T>(reply: Reply, parse: (body: unknown) => T | undefined): T {
  if (reply.status !== 200) throw new BmcError("BadReply", `the BMC answers ${describeReply(reply)}`);
  const document = parse(reply.body);
  if (document === undefined) throw new BmcError("BadReply", "the BMC's reply is not what Redfish prescribes");
  return document;
}

export function describeReply({ status, body }: Reply): string {
  return ["HTTP", status, parseMessageId(body)].filter(Boolean).join(" ");
}
