/** What the caches keep of each kind. A Node is mostly its image list, and any object is half managedFields. */
import { isPending, type TrackedCsr } from "../../api/csr.ts";
import type { JoinRequest } from "../../api/join-request.ts";
import { ANNOTATIONS, HOST_USER_PREFIX, NODE_USER, NODE_USER_PREFIX, SERVING_SIGNER } from "../../api/names.ts";
import { type KubeObject, type Machine, type Metadata, type Node, timestamp } from "../../api/objects.ts";
import type { Retirement } from "../../api/retirement.ts";
import { CREDENTIAL_ID } from "../../api/revocation.ts";
import { readCertificate } from "../../pki/certificate.ts";
import { MAX_CSR_LENGTH } from "../../pki/read-csr.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const OVERSIZED = " ".repeat(MAX_CSR_LENGTH + 1);

function identity({ name, namespace, uid, resourceVersion, creationTimestamp }: Metadata): Metadata {
  return { name, namespace, uid, resourceVersion, creationTimestamp };
}

/** An annotation that is not read loses its value, and keeps its key so that it can still be removed. */
function trimMetadata(metadata: Metadata, unread: readonly string[] = []): Metadata {
  const { labels, annotations, generation, deletionTimestamp } = metadata;
  for (const key of [LAST_APPLIED, ...unread]) if (annotations?.[key] !== undefined) annotations[key] = "";
  return { ...identity(metadata), labels, annotations, generation, deletionTimestamp };
}

export function trimObject<T extends KubeObject>(object: T): T {
  return { ...object, metadata: trimMetadata(object.metadata) };
}

export function trimMachine({ metadata, spec, status }: Machine): Machine {
  const { providerID, metadata: nodeMetadata, taints } = spec ?? {};
  const trimmed = trimMetadata(metadata, [ANNOTATIONS.inventory]);
  return { metadata: trimmed, spec: { providerID, metadata: nodeMetadata, taints }, status };
}

export function trimForeignMachine({ metadata, status }: Machine): Machine {
  return { metadata: identity(metadata), status: { addresses: status?.addresses, nodeRef: status?.nodeRef } };
}

export function trimRetirement({ metadata: { name, uid, resourceVersion }, spec }: Retirement): Retirement {
  return { metadata: { name, uid, resourceVersion }, spec: { ...spec, by: undefined } };
}

export function trimNode({ metadata, spec, status }: Node): Node {
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  return {
    metadata: trimMetadata(metadata),
    spec: { providerID: spec?.providerID, taints: spec?.taints, unschedulable: spec?.unschedulable },
    status: {
      addresses: status?.addresses,
      conditions: ready && [{ type: "Ready", status: ready.status, lastTransitionTime: ready.lastTransitionTime }],
      nodeInfo: { systemUUID: status?.nodeInfo?.systemUUID } as NonNullable<Node["status"]>["nodeInfo"],
    },
  };
}

/** An admitted or challenged request is only waiting to be deleted. */
export function trimRequest({ metadata, spec, status }: JoinRequest): JoinRequest {
  if (status?.sealedToken === undefined && status?.challenge === undefined)
    return { metadata: identity(metadata), spec, status };
  return { metadata: identity(metadata), status: { conditions: status.conditions } };
}

/** Anyone with the bootstrap credential can file CSRs of any size, so a request is kept only where it may be judged. */
export function trimCsr(csr: TrackedCsr): TrackedCsr {
  const { username = "", uid, groups, signerName, usages, request, extra } = csr.spec;
  const isOurs = username.startsWith(HOST_USER_PREFIX) || username.startsWith(NODE_USER_PREFIX);
  const toJudge = isOurs && isPending(csr);
  const issued = csr.status?.certificate ? readCertificate(Buffer.from(csr.status.certificate, "base64")) : undefined;
  const certifiedNode = signerName === SERVING_SIGNER ? undefined : NODE_USER.exec(issued?.commonName ?? "")?.[1];
  const conditions = csr.status?.conditions?.map(({ type, status, reason }) => ({
    type,
    status,
    reason: reason?.slice(0, 64),
  }));
  return {
    metadata: identity(csr.metadata),
    spec: toJudge
      ? { username, uid, groups, signerName, usages, request: request.length > MAX_CSR_LENGTH ? OVERSIZED : request }
      : { username, uid, signerName, request: "" },
    status: { conditions },
    certificateExpiresAt: issued && timestamp(issued.expiresAt),
    ...(certifiedNode !== undefined && {
      certifiedNode,
      certificateID: issued?.credentialID,
      requesterID: NODE_USER.test(username) ? extra?.[CREDENTIAL_ID]?.[0] : undefined,
    }),
  };
}
