import { stringify } from "yaml";
import type { Credential } from "./client.ts";

const base64 = (text: string) => Buffer.from(text).toString("base64");

/** YAML with everything inline, as OpenShift's machine-config server hands it out. */
export function kubeconfigText(server: string, caPem: string, credential: Credential): string {
  const user =
    "token" in credential
      ? { token: credential.token }
      : { "client-certificate-data": base64(credential.cert), "client-key-data": base64(credential.key) };
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "lab", cluster: { server, "certificate-authority-data": base64(caPem) } }],
    users: [{ name: "lab", user }],
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
    "current-context": "lab",
  });
}
