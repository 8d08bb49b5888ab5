/** Junk JoinRequests for a lab cluster, filed with its own bootstrap credential. */
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Statement } from "../../../src/api/enrolment.ts";
import { generateKey, type Point } from "../../../src/pki/keys.ts";
import { type Signer, signRequest } from "../../../src/pki/sign-request.ts";
import { inParallel } from "../../../src/runtime/parallel.ts";
import { BOOTSTRAPPER } from "../cluster/openshift.ts";
import { REQUESTS } from "../cluster/paths.ts";
import type { Rollcall } from "../cluster/rollcall.ts";

const REQUESTER = `system:serviceaccount:${BOOTSTRAPPER.namespace}:${BOOTSTRAPPER.name}`;
const MODULUS = Buffer.alloc(256, 0xc3);
const TYPE = { apiVersion: "rollcall.internal/v1alpha1", kind: "JoinRequest" };

export async function signedRequest(
  statement: Statement,
  joinKey: Point,
  hostKey: Signer["hostKey"] = generateKey(),
  ek?: Buffer,
): Promise<object> {
  return {
    ...TYPE,
    ...(await signRequest(statement, { hostKey, replyKey: hostKey, requester: REQUESTER, joinKey, ek })),
  };
}

/** One in four is noise, nearly as large as is allowed. The rest are well made, and a third of those claim a TPM. */
export function junkRequests(count: number, joinKey: Point): Promise<object[]> {
  return inParallel([...Array(count).keys()], async (index) => {
    const statement = { nodeName: `junk${index}`, hardware: { serial: `J${index}`, macs: [] } };
    if (index % 4 > 0) return signedRequest(statement, joinKey, generateKey(), index % 4 === 1 ? MODULUS : undefined);
    const spec = { requester: REQUESTER, request: randomBytes(6000).toString("base64url") };
    return { ...TYPE, metadata: { name: randomBytes(16).toString("hex") }, spec };
  });
}

/** Files them as fast as the API server takes them, 32 at a time. */
export async function fileRequests(
  lab: Rollcall,
  requests: object[],
  onFiled?: (count: number) => void,
): Promise<void> {
  const client = lab.cluster.clientFor(await lab.cluster.bootstrapCredential());
  let filed = 0;
  const file = (request: object) => client.create(REQUESTS, request).then(() => onFiled?.(++filed));
  await inParallel(requests, file, 32).finally(() => client.close());
}

/** As the API server counts them, so a controller that lags cannot flatter the figure. */
export async function storedRequests(lab: Rollcall): Promise<number> {
  const { items, metadata } = await lab.admin.get(`${REQUESTS}?limit=1`);
  return items.length + (metadata.remainingItemCount ?? 0);
}

export async function peakStoredRequests(lab: Rollcall, during: Promise<unknown>): Promise<number> {
  const over = during.then(() => true);
  let peak = 0;
  do peak = Math.max(peak, await storedRequests(lab));
  while (!(await Promise.race([over, sleep(250)])));
  return Math.max(peak, await storedRequests(lab));
}

/** The most memory that the process has had resident. Linux only. */
export function peakMebibytes(pid: number): number {
  return Number(/^VmHWM:\s+(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
}
