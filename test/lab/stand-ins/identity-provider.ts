// An OpenID Connect provider that signs in whoever asks: `node identity-provider.ts PORT EMAIL`.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

const [port, email] = process.argv.slice(2);
const issuer = `http://127.0.0.1:${port}`;
const { privateKey, publicKey } = await generateKeyPair("RS256");
let asked = new URLSearchParams();

const ANSWERS: Record<string, () => Promise<object>> = {
  "/.well-known/openid-configuration": async () => ({
    issuer,
    authorization_endpoint: `${issuer}/authorize`,
    token_endpoint: `${issuer}/token`,
    jwks_uri: `${issuer}/keys`,
  }),
  "/keys": async () => ({ keys: [await exportJWK(publicKey)] }),
  "/token": async () => {
    const claims = { iss: issuer, aud: asked.get("client_id")!, sub: email, email, nonce: asked.get("nonce") };
    const token = new SignJWT(claims).setProtectedHeader({ alg: "RS256" }).setExpirationTime("1h");
    return { token_type: "Bearer", access_token: "unused", expires_in: 3600, id_token: await token.sign(privateKey) };
  },
};

createServer(async (request, response) => {
  await text(request);
  const { pathname, searchParams } = new URL(request.url!, issuer);
  const answer = await ANSWERS[pathname]?.();
  if (answer) return response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
  asked = searchParams;
  const query = new URLSearchParams({ code: "granted", state: asked.get("state")! });
  return response.writeHead(302, { location: `${asked.get("redirect_uri")}?${query.toString()}` }).end();
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
