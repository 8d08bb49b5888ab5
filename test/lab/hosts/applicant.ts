/** Files JoinRequests as an agent would, but with whatever claims a test likes. */
import assert from "node:assert/strict";
import { createPrivateKey, type KeyObject } from "node:crypto";
import { readJoinKey, readPublishedKey } from "../../../src/pki/join-key.ts";
import { seal, unseal } from "../../../src/pki/jwe.ts";
import { fingerprintOf, generateKey, type Point, pointOf } from "../../../src/pki/keys.ts";
import { openGrant } from "../../../src/pki/sealed-grant.ts";
import { type Signer, signRequest } from "../../../src/pki/sign-request.ts";
import type { Client, Json } from "../cluster/client.ts";
import { REQUESTS } from "../cluster/paths.ts";
import type { Rollcall } from "../cluster/rollcall.ts";
import { eventually } from "../support/eventually.ts";
import type { LabHost } from "./rollcall-host.ts";

export const BOOTSTRAP_USER = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";

export const JOIN_KEY_SECRET = "/api/v1/namespaces/rollcall/secrets/join-key";
export const PUBLISHED_KEY = "/api/v1/namespaces/rollcall/configmaps/join-key";

export interface Claims extends Partial<Pick<Signer, "joinKey" | "ek" | "opened">> {
  readonly nodeName: string;
  readonly serial?: string;
  readonly uuid?: string;
  readonly macs?: string[];
  readonly secret?: string;
  /** Default: a new one. */
  readonly key?: KeyObject;
  /** Default: the bootstrap user. */
  readonly requester?: string;
}

/** The key that the controller has published, once it has. */
export function publishedKey(client: Client): Promise<Point> {
  return eventually(async () => readPublishedKey(await client.get(PUBLISHED_KEY)) ?? assert.fail("no join key"), {
    intervalMs: 10,
  });
}

/** Sealed to the key of the client's cluster. With no client, no controller can open it. */
export async function signed(claims: Claims, client?: Client) {
  const { nodeName, serial, uuid, macs = [], secret, key = generateKey(), requester = BOOTSTRAP_USER } = claims;
  const replyKey = generateKey();
  const joinKey = claims.joinKey ?? (client ? await publishedKey(client) : pointOf(replyKey));
  const statement = { nodeName, secret, hardware: { serial, uuid, macs } };
  const { ek, opened } = claims;
  const request = await signRequest(statement, { hostKey: key, replyKey, requester, joinKey, ek, opened });
  const object: Json = { apiVersion: "rollcall.internal/v1alpha1", kind: "JoinRequest", ...request };
  return { object, replyKey, key, fingerprint: fingerprintOf(pointOf(key)) };
}

/** Opens a request with the controller's key, and seals what `change` makes of its two lines. */
export async function resealed(
  lab: Rollcall,
  request: string,
  change: (signature: string, payload: string) => string | Promise<string>,
): Promise<string> {
  const { privateKey } = readJoinKey(await lab.admin.get(JOIN_KEY_SECRET))!;
  const [signature, payload] = (await unseal(request, privateKey)).split("\n");
  return seal(await change(signature!, payload!), pointOf(privateKey));
}

/** Creates the request and gives its status once it has one. */
export async function answerTo(client: Client, object: Json): Promise<Json> {
  await client.create(REQUESTS, object);
  return eventually(
    async () => {
      const answered = await client.get(`${REQUESTS}/${object.metadata.name}`);
      assert.ok(answered === undefined || answered.status, "the request has no answer");
      return answered?.status;
    },
    { intervalMs: 10 },
  );
}

/** The reason of the answer, which for an admission is its evidence, and the token if there is one. */
export async function apply(
  client: Client,
  claims: Claims,
): Promise<{ reason: string; message: string; token?: string }> {
  const key = claims.key ?? generateKey();
  // A request that the controller deletes is filed again.
  return eventually(async () => {
    const { object, replyKey } = await signed({ ...claims, key }, client);
    const { conditions, sealedToken } = await answerTo(client, object);
    const grant = sealedToken && (await openGrant(sealedToken, replyKey));
    return { reason: conditions[0].reason, message: conditions[0].message, token: grant?.token };
  });
}

export async function bootstrapClient(lab: Rollcall): Promise<Client> {
  const client = lab.cluster.clientFor(await lab.cluster.bootstrapCredential());
  lab.onStop(() => client.close());
  return client;
}

/** A client with the token that the host's agent would get. */
export async function clientOfHost(lab: Rollcall, host: LabHost, nodeName: string): Promise<Client> {
  const key = createPrivateKey(await host.read("var/lib/rollcall/host-key.pem"));
  const { token, reason } = await apply(await bootstrapClient(lab), {
    nodeName,
    serial: host.serial,
    uuid: host.uuid,
    key,
  });
  assert.ok(token, reason);
  const client = lab.cluster.clientFor({ token });
  lab.onStop(() => client.close());
  return client;
}
