/** People who have one of Rollcall's roles and nothing else. */
import { eventually } from "../support/eventually.ts";
import { type Outcome, runProcess } from "../support/processes.ts";
import type { Client } from "./client.ts";
import { type Rollcall, rollcallCommand } from "./rollcall.ts";

export const SUMMARIES = "/apis/rollcall.internal/v1alpha1/fleetsummaries";
const RBAC = "rbac.authorization.k8s.io";

/** With a namespace it binds a Role there, and otherwise a ClusterRole. */
export async function bind(lab: Rollcall, user: string, role: string, namespace?: string): Promise<void> {
  const [scope, kind] = namespace ? [`namespaces/${namespace}/`, "Role"] : ["cluster", "ClusterRole"];
  await lab.admin.create(`/apis/${RBAC}/v1/${scope}rolebindings`, {
    metadata: { generateName: `${role}-` },
    roleRef: { apiGroup: RBAC, kind, name: role },
    subjects: [{ apiGroup: RBAC, kind: "User", name: user }],
  });
}

export interface Person {
  readonly kubeconfig: string;
  readonly client: Client;
  /** It runs in the cluster's folder. */
  cli(...args: string[]): Promise<Outcome>;
  cliCommand(...args: string[]): string[];
}

/** A user who is named after the role, once the API server has seen the binding. */
export async function asRole(lab: Rollcall, role: "rollcall-viewer" | "rollcall-operator"): Promise<Person> {
  const credential = lab.cluster.issueClientCertificate({ commonName: role, groups: [] });
  const [client, kubeconfig] = [lab.cluster.clientFor(credential), lab.cluster.kubeconfigFor(credential)];
  await bind(lab, role, role);
  await eventually(() => client.list(SUMMARIES));
  const cliCommand = (...args: string[]) => rollcallCommand(`--kubeconfig=${kubeconfig}`, ...args);
  return {
    kubeconfig,
    client,
    cliCommand,
    cli: (...args) => runProcess(cliCommand(...args), { cwd: lab.cluster.dir }),
  };
}
