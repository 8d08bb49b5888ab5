/** Who may speak to the server. It acts with the user's kubeconfig, so any other page in the browser is a stranger. */
import { randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "font", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

export const SECURITY_HEADERS = {
  "Content-Security-Policy": POLICY.join("; "),
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
} as const;

export function newSecret(): string {
  return randomBytes(24).toString("base64url");
}

export function isSecret(given: string | null | undefined, secret: string): boolean {
  const [a, b] = [Buffer.from(given ?? ""), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** Gives the reason, if the request is meant for another server or comes from another site's page. */
export function whyForeign({ headers, socket }: IncomingMessage): string | undefined {
  // A site whose name has been made to resolve to loopback arrives with that name.
  const own = ["127.0.0.1", "localhost"].map((name) => new URL(`http://${name}:${socket.localPort}`).host);
  if (!own.includes(headers.host ?? "")) return `the Host header must be ${own.join(" or ")}`;
  if (headers.origin !== undefined && headers.origin !== `http://${headers.host}`) return "other origins are refused";
  // Following a link to the page is harmless: it shows nothing without the token, and cannot be framed.
  const isOwnPage = ["same-origin", "none", undefined].includes(headers["sec-fetch-site"]);
  return isOwnPage || headers["sec-fetch-dest"] === "document" ? undefined : "other origins are refused";
}

export function hasToken({ headers }: IncomingMessage, token: string): boolean {
  return isSecret(headers.authorization, `Bearer ${token}`);
}
