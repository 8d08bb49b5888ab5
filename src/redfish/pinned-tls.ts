/** TLS to a BMC. Its certificate is usually self-signed, so it is known by its fingerprint alone. */
import { once } from "node:events";
import { isIP } from "node:net";
import { connect, type TLSSocket } from "node:tls";
import type { BmcAddress } from "../net/bmc-address.ts";
import { errorCode } from "../runtime/text.ts";
import { BmcError, CertificateChanged } from "./bmc-error.ts";
import type { Route } from "./route.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;

/** Shakes hands and sends nothing more. */
export async function presentedFingerprint(address: BmcAddress, route: Route): Promise<string> {
  const { socket, fingerprint } = await shakeHands(address, route);
  socket.destroy();
  return fingerprint;
}

/**
 * Nobody can write to the socket before the pin is checked, since nobody has it. `checkServerIdentity` would not do:
 * Node does not call it for a certificate that no authority signed.
 */
export async function connectPinned(address: BmcAddress, pin: string, route: Route): Promise<TLSSocket> {
  const { socket, fingerprint } = await shakeHands(address, route);
  if (fingerprint === pin.toUpperCase()) return socket;
  socket.destroy();
  throw new CertificateChanged(pin, fingerprint);
}

async function shakeHands(address: BmcAddress, route: Route): Promise<{ socket: TLSSocket; fingerprint: string }> {
  const stream = route.open(address);
  // No session is passed in: a resumed one shows no certificate.
  const servername = isIP(address.host) ? undefined : address.host;
  const socket = connect({ socket: stream, servername, rejectUnauthorized: false });
  // Either may fail a second time, after whoever was waiting has been told.
  stream.on("error", () => {});
  socket.on("error", () => {}).on("close", () => stream.destroy());
  const timeout = AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS);
  try {
    await once(socket, "secureConnect", { signal: timeout });
    const fingerprint = socket.getPeerX509Certificate()?.fingerprint256;
    if (fingerprint === undefined) throw new BmcError("NotABmc", "the server at that address presents no certificate");
    return { socket, fingerprint };
  } catch (error) {
    socket.destroy();
    throw timeout.aborted ? noAnswer(HANDSHAKE_TIMEOUT_MS) : connectionFailure(error);
  }
}

/** Only the error's code is kept, since a message can quote what the other side sent. */
export function connectionFailure(error: unknown): BmcError {
  if (error instanceof BmcError) return error;
  const code = errorCode(error) ?? "the connection was closed";
  if (code.startsWith("ERR_SSL_"))
    return new BmcError("NotABmc", `the server at that address offers no TLS 1.2 or later (${code})`);
  if (code.startsWith("HPE_")) return new BmcError("NotABmc", "the server at that address does not speak HTTP");
  return new BmcError("BmcUnreachable", `cannot reach the BMC (${code})`);
}

export function noAnswer(timeoutMs: number): BmcError {
  return new BmcError("BmcUnreachable", `cannot reach the BMC (no answer in ${timeoutMs / 1000} s)`);
}
