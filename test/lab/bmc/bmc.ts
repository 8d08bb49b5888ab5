/** A stateful Redfish BMC on loopback, which keeps a record of all that it is sent. */
import { randomUUID, X509Certificate } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo, Server as NetServer } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { issueCertificate, type KeyPair } from "../cluster/certificates.ts";
import { LabSystem, type SystemOptions } from "./system.ts";
import { type Answer, type Profile, type Vendor, VENDORS } from "./vendors.ts";

export const USERNAME = "rollcall";
export const PASSWORD = "lab:pässword 7f3a";

export interface BmcOptions extends SystemOptions {
  /** Default: lenovo, which has no quirk. */
  readonly vendor?: Vendor;
}

export interface Request {
  readonly method: string;
  /** Without a slash at its end. */
  readonly path: string;
  readonly login: "none" | "right" | "wrong";
  readonly body: any;
}

interface Reply extends Answer {
  readonly body?: object;
  readonly headers?: Record<string, string>;
}

const ROOT = "/redfish/v1";
const SYSTEMS = `${ROOT}/Systems`;
const SESSIONS = `${ROOT}/SessionService/Sessions`;

export class LabBmc {
  readonly systems: LabSystem[];
  readonly requests: Request[] = [];
  readonly sessions = new Set<string>();
  /** Counted after TLS, whether or not they make a request. */
  httpBytes = 0;
  connections = 0;
  certificate!: KeyPair;
  password = PASSWORD;
  offersBasic = true;
  /** Before each answer. */
  delayMs = 0;
  /** So many resets are carried out, and their connection is then cut. */
  lostReplies = 0;
  /** Sees each request first. It may hold it up, and once it has ended the response the BMC does nothing. */
  intercept: (request: Request, response: ServerResponse) => unknown = () => {};
  readonly #profile: Profile;
  readonly #server: Server;
  #wrongInARow = 0;
  #port = 0;

  private constructor({ vendor = "lenovo", ...system }: BmcOptions) {
    this.#profile = VENDORS[vendor];
    this.systems = [new LabSystem(this.#profile, system)];
    this.#server = createServer(
      (request, response) => void this.#serve(request, response).catch(() => response.destroy()),
    );
    this.#server.on("connection", () => this.connections++);
    this.#server.on("secureConnection", (socket) => socket.on("data", (bytes) => (this.httpBytes += bytes.length)));
    this.renewCertificate();
  }

  static async start(options: BmcOptions): Promise<LabBmc> {
    const bmc = new LabBmc(options);
    await bmc.listen();
    return bmc;
  }

  /** On the port that it had before, if any. */
  async listen(): Promise<void> {
    await once(this.#server.listen(this.#port, "127.0.0.1"), "listening");
    this.#port = (this.#server.address() as AddressInfo).port;
  }

  /** Also answers what comes to another server, such as one in a network namespace. */
  serveOn(server: NetServer): void {
    server.on("connection", (socket) => this.#server.emit("connection", socket));
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  get system(): LabSystem {
    return this.systems[0]!;
  }

  get port(): number {
    return this.#port;
  }

  get address(): string {
    return `redfish://127.0.0.1:${this.port}`;
  }

  get fingerprint(): string {
    return new X509Certificate(this.certificate.cert).fingerprint256;
  }

  /** A Host's `spec.bmc`. */
  get spec(): { address: string; certificateFingerprint: string } {
    return { address: this.address, certificateFingerprint: this.fingerprint };
  }

  /** The type of every reset that it was sent. */
  get resets(): string[] {
    return this.requests.flatMap(({ body }) => body?.ResetType ?? []);
  }

  get wrongLogins(): number {
    return this.requests.filter(({ login }) => login === "wrong").length;
  }

  get isLocked(): boolean {
    return this.#wrongInARow >= this.#profile.lockAfter;
  }

  /** As when the time of a lockout has passed. */
  unlock(): void {
    this.#wrongInARow = 0;
  }

  /** Resolves once it is sent such a request, with the function that lets that request go on. */
  holdAt(isMeant: (request: Request) => boolean): Promise<() => void> {
    return new Promise((held) => {
      this.intercept = (request) => isMeant(request) && new Promise<void>((release) => held(release));
    });
  }

  addSystem(options: SystemOptions): LabSystem {
    this.systems.push(new LabSystem(this.#profile, options));
    return this.systems.at(-1)!;
  }

  /** As on a real BMC, open connections end. */
  renewCertificate(certificate = issueCertificate({ commonName: "bmc", ipAddresses: ["127.0.0.1"] })): void {
    this.certificate = certificate;
    this.#server.setSecureContext(this.certificate);
    this.#server.closeAllConnections();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url!, "https://bmc");
    const body = JSON.parse((await text(incoming)) || "null");
    const path = url.pathname.replace(/\/$/, "");
    const request: Request = { method: incoming.method!, path, login: this.#login(incoming, body), body };
    this.requests.push(request);
    await sleep(this.delayMs, undefined, { ref: false });
    await this.intercept(request, response);
    if (response.headersSent || response.destroyed) return;

    const { status, messageId, headers, ...reply } = await this.#answer(request, Number(url.searchParams.get("$skip")));
    if (body?.ResetType && this.lostReplies-- > 0) return void response.destroy();
    const error = { code: "Base.1.12.GeneralError", "@Message.ExtendedInfo": [{ MessageId: messageId }] };
    response.writeHead(status, { "Content-Type": "application/json", "OData-Version": "4.0", ...headers });
    response.end(JSON.stringify(messageId ? { error } : reply.body));
  }

  #login({ headers }: IncomingMessage, body: any): Request["login"] {
    if (headers["x-auth-token"]) return this.sessions.has(String(headers["x-auth-token"])) ? "right" : "wrong";
    const basic =
      headers.authorization && Buffer.from(headers.authorization.replace("Basic ", ""), "base64").toString();
    const given = body?.UserName ? `${body.UserName}:${body.Password}` : basic;
    if (!given) return "none";
    const isRight = given === `${USERNAME}:${this.password}` && !this.isLocked && (this.offersBasic || !basic);
    this.#wrongInARow = isRight ? 0 : this.#wrongInARow + 1;
    return isRight ? "right" : "wrong";
  }

  async #answer({ method, path, login, body }: Request, skip: number): Promise<Reply> {
    const link = (to: string) => ({ "@odata.id": this.#profile.trailingSlash ? `${to}/` : to });
    const found = (document: object) => ({ status: 200, body: { ...link(path), Name: "Lab", ...document } });
    const route = `${method} ${path}`;
    if (route === `GET ${ROOT}`) {
      const links = { Systems: link(SYSTEMS), Links: { Sessions: link(SESSIONS) } };
      return found({ Id: "RootService", RedfishVersion: "1.11.0", ...links });
    }
    if (login !== "right") {
      const headers = this.offersBasic ? { "WWW-Authenticate": 'Basic realm="Redfish"' } : undefined;
      return { status: 401, messageId: "Base.1.12.NoValidSession", headers };
    }
    if (route === `POST ${SESSIONS}`) return this.#openSession();
    if (method === "DELETE" && this.sessions.delete(path.slice(SESSIONS.length + 1))) return { status: 204 };
    if (route === `GET ${SYSTEMS}`) {
      // One to a page, so that a client has to follow the link.
      const next = skip + 1 < this.systems.length && { "Members@odata.nextLink": `${SYSTEMS}?$skip=${skip + 1}` };
      return found({ Members: [link(this.systems[skip]!.path)], "Members@odata.count": this.systems.length, ...next });
    }
    for (const system of this.systems) {
      if (route === `GET ${system.path}`) return found(system.document());
      if (route === `GET ${system.path}/ResetActionInfo`) return found(system.actionInfo());
      if (route === `POST ${system.path}/Actions/ComputerSystem.Reset`) return system.reset(body?.ResetType);
    }
    return { status: 404, messageId: "Base.1.12.ResourceMissingAtURI" };
  }

  #openSession(): Reply {
    if (this.sessions.size >= this.#profile.sessions) return this.#profile.noMoreSessions;
    const token = randomUUID();
    this.sessions.add(token);
    const location = `${SESSIONS}/${token}`;
    const body = { "@odata.id": location, Id: token, Name: "Session", UserName: USERNAME };
    return { status: 201, headers: { "X-Auth-Token": token, Location: location }, body };
  }
}
