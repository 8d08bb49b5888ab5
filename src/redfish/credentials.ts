import { BMC_NAMESPACE } from "../api/bmc.ts";
import type { KubeObject } from "../api/objects.ts";
import { namespaced } from "../api/resources.ts";
import { hasStatus } from "../kube/api-error.ts";
import type { Kube } from "../kube/client.ts";
import { BmcError } from "./bmc-error.ts";

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

export interface StoredCredentials extends Credentials {
  /** Changes whenever the Secret does, and tells nothing about what it holds. */
  readonly version: string;
}

const SECRETS = namespaced<KubeObject & { data?: Record<string, string> }>("v1", "Secret");

/** Both values are trimmed, as Metal3 trims them: a file usually ends with a line break. */
export async function readCredentials(kube: Kube, name: string): Promise<StoredCredentials> {
  const title = `the Secret ${name} in ${BMC_NAMESPACE}`;
  const secret = await kube.get(SECRETS, { namespace: BMC_NAMESPACE, name }).catch((error: unknown) => {
    throw hasStatus(error, 403) ? new BmcError("CredentialsForbidden", `${title} may not be read`) : error;
  });
  if (secret === undefined) throw new BmcError("CredentialsMissing", `${title} does not exist`);
  const valueOf = (key: string) => {
    const value = Buffer.from(secret.data?.[key] ?? "", "base64").toString();
    if (value.trim() === "") throw new BmcError("CredentialsMissing", `${title} has no ${key}`);
    return value.trim();
  };
  const { uid, resourceVersion } = secret.metadata;
  return { username: valueOf("username"), password: valueOf("password"), version: `${uid} ${resourceVersion}` };
}
