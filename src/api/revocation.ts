/** The lists in the admission policy `rollcall-revoked`, which refuses the writes of hosts that are cut off. */
import * as v from "valibot";
import type { KubeObject } from "./objects.ts";
import { clusterScoped } from "./resources.ts";

export interface AdmissionPolicy extends KubeObject {
  spec?: { variables?: Variable[] };
}

interface Variable {
  readonly name: string;
  readonly expression: string;
}

export const ADMISSION_POLICIES = clusterScoped<AdmissionPolicy>(
  "admissionregistration.k8s.io/v1",
  "ValidatingAdmissionPolicy",
  "validatingadmissionpolicies",
);

/** For a node name that has passed to a new host. Certificates of that name other than `ids` are the old host's. */
export interface CertificateList {
  /** Until then they may write nothing. It lies only minutes ahead, so it passes if the controller stops. */
  readonly strictUntil: string;
  /** Until then they may file no CSR, and so cannot be renewed. */
  readonly endsAt: string;
  readonly ids: readonly string[];
}

export interface RevocationLists {
  /** The node names that may write nothing. */
  readonly revoked: readonly string[];
  readonly certificates: Readonly<Record<string, CertificateList>>;
  /** With `lockNodes`, the only node names that may write. A name counts for itself under any domain. */
  readonly allowed?: readonly string[] | undefined;
}

export const NO_REVOCATIONS: RevocationLists = { revoked: [], certificates: {} };

/** The API server takes 100,000 characters in one expression. The rest is for the expression around the list. */
export const MAX_LIST_LENGTH = 99_900;

/** The key of `spec.extra`, and of a request's user, that names the client certificate. Kubernetes 1.32 added it. */
export const CREDENTIAL_ID = "authentication.kubernetes.io/credential-id";

/** All entries are DNS names, times or digests, whose JSON is also their CEL. */
export function revocationVariables({ revoked, certificates, allowed }: RevocationLists): Variable[] {
  const variables = {
    name: "request.userInfo.username.split(':')[2]",
    revoked: `variables.name in ${JSON.stringify(revoked)}`,
    pin: `dyn(${JSON.stringify(flatten(certificates))})[?variables.name].orValue([])`,
    allowed: allowed
      ? `[variables.name, variables.name.split('.')[0]].exists(n, n in ${JSON.stringify(allowed)})`
      : "true",
    id: `request.userInfo.?extra[?'${CREDENTIAL_ID}'].orValue([''])[0]`,
    // CEL has no clock, so the time is read from the object that is written.
    times:
      "request.operation == 'CREATE' ? [object.metadata.?creationTimestamp.orValue('')] : " +
      "request.operation == 'DELETE' ? [oldObject.metadata.?deletionTimestamp.orValue('')] : " +
      "object.metadata.?managedFields.orValue([]).map(f, f.?time.orValue(''))",
    date: "variables.pin[request.resource.resource == 'certificatesigningrequests' ? 1 : 0]",
  };
  return Object.entries(variables).map(([name, expression]) => ({ name, expression }));
}

export function flatten(certificates: RevocationLists["certificates"]): Record<string, string[]> {
  const entries = Object.entries(certificates);
  return Object.fromEntries(
    entries.map(([name, { strictUntil, endsAt, ids }]) => [name, [strictUntil, endsAt, ...ids]]),
  );
}

const Names = v.pipe(v.string(), v.parseJson(), v.array(v.string()));
const Lists = v.pipe(
  v.string(),
  v.parseJson(),
  v.record(v.string(), v.tupleWithRest([v.string(), v.string()], v.string())),
);

/** A list that cannot be read counts as empty. */
export function readRevocations(policy: AdmissionPolicy | undefined): RevocationLists {
  function read<T>(name: string, literal: RegExp, schema: v.GenericSchema<string, T>): T | undefined {
    const expression = policy?.spec?.variables?.find((each) => each.name === name)?.expression ?? "";
    const result = v.safeParse(schema, literal.exec(expression)?.[0]);
    return result.success ? result.output : undefined;
  }
  const lists = Object.entries(read("pin", /\{.*\}/, Lists) ?? {});
  return {
    revoked: read("revoked", /\[.*\]/, Names) ?? [],
    certificates: Object.fromEntries(
      lists.map(([name, [strictUntil, endsAt, ...ids]]) => [name, { strictUntil, endsAt, ids }]),
    ),
    allowed: read("allowed", /(?<= in )\[.*\]/, Names),
  };
}
