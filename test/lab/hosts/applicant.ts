/** Files JoinRequests as an agent would, but with whatever claims a test likes. */
import assert from "node:assert/strict";
import { createPrivateKey, type KeyObject } from "node:crypto";
import { fingerprintOf, generateKey, pointOf } from "../../../src/pki/keys.ts";
import { openGrant } from "../../../src/pki/sealed-grant.ts";
import { signRequest } from "../../../src/pki/sign-request.ts";
import type { Client, Json } from "../cluster/client.ts";
import { REQUESTS } from "../cluster/paths.ts";
import type { Rollcall } from "../cluster/rollcall.ts";
import { eventually } from "../support/eventually.ts";
import type { LabHost } from "./rollcall-host.ts";

export const BOOTSTRAP_USER = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";

export interface Claims {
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

export async function signed({
  nodeName,
  serial,
  uuid,
  macs = [],
  secret,
  key = generateKey(),
  requester = BOOTSTRAP_USER,
}: Claims) {
  const replyKey = generateKey();
  const statement = { nodeName, secret, hardware: { serial, uuid, macs } };
  const request = await signRequest(statement, { hostKey: key, replyKey, requester });
  const object: Json = { apiVersion: "rollcall.internal/v1alpha1", kind: "JoinRequest", ...request };
  return { object, replyKey, key, fingerprint: fingerprintOf(pointOf(key)) };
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
    const { object, replyKey } = await signed({ ...claims, key });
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
