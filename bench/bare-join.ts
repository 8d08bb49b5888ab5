/** The floor for a join: one client that makes the same writes, and decides, signs, verifies and waits for nothing. */
import assert from "node:assert/strict";
import { inParallel } from "../src/runtime/parallel.ts";
import { addressList, linker } from "../test/lab/cluster/annotated.ts";
import { makeCsr } from "../test/lab/cluster/certificates.ts";
import type { Client } from "../test/lab/cluster/client.ts";
import { ACCOUNTS, CSRS, HOSTS, MACHINES, NODES, REQUESTS } from "../test/lab/cluster/paths.ts";
import type { Rollcall } from "../test/lab/cluster/rollcall.ts";
import { signed } from "../test/lab/hosts/applicant.ts";
import { approveCsr, nodeSubject } from "../test/lab/stand-ins/kubelet-csrs.ts";
import { eventually } from "../test/lab/support/eventually.ts";
import { addressOf, controllerClient, profile, type Timing } from "./measure.ts";

const RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/openshift-machine-api";

/** The account, Role and binding that the controller gives a host. */
export async function createAccount(client: Client, name: string, keyFingerprint: string): Promise<void> {
  const metadata = { name: `rollcall:host:${name}` };
  const rule = { apiGroups: ["machine.openshift.io"], resources: ["machines"], verbs: ["get", "watch", "patch"] };
  await client.create(ACCOUNTS, {
    metadata: { name, annotations: { "rollcall.internal/key-fingerprint": keyFingerprint } },
  });
  await client.create(`${RBAC}/roles`, { metadata, rules: [{ ...rule, resourceNames: [name] }] });
  const subjects = [{ kind: "ServiceAccount", namespace: "rollcall-hosts", name }];
  await client.create(`${RBAC}/rolebindings`, { metadata, roleRef: { kind: "Role", ...metadata }, subjects });
}

/** Resolves once the controller has made the Role and binding of a listed host. */
export async function rightsOf(lab: Rollcall, name: string): Promise<void> {
  const path = `${RBAC}/rolebindings/rollcall:host:${name}`;
  await eventually(async () => assert.ok(await lab.admin.get(path)), { timeoutMs: 120_000 });
}

export async function joinBarely(lab: Rollcall, numbers: number[]): Promise<Timing> {
  const { admin } = lab;
  // The API server checks a Role for escalation unless an administrator makes it, and no controller can avoid that.
  const controller = await controllerClient(lab);
  const prepared = await inParallel(numbers, async (n) => {
    const [name, address] = [`h${n}`, addressOf(n)];
    await lab.list(name, { match: { serial: `SN${n}` } });
    const client = makeCsr(nodeSubject(name)).csr;
    const serving = makeCsr({ ...nodeSubject(name), dnsNames: [name], ipAddresses: [address] }).csr;
    return { name, address, client, serving, ...(await signed({ nodeName: name, requester: "system:admin" })) };
  });
  async function certify(request: string, signer: string, usage: string): Promise<void> {
    const spec = {
      request: btoa(request),
      signerName: `kubernetes.io/${signer}`,
      usages: ["digital signature", usage],
    };
    await approveCsr(admin, (await admin.create(CSRS, { metadata: { generateName: "csr-" }, spec })).metadata.name);
  }

  return profile(lab, async () => {
    await inParallel(prepared, async ({ name, address, client, serving, object, fingerprint }) => {
      const status = (path: string, fields: object) => admin.patch(`${path}/status`, { status: fields });
      const [host, machine] = [`${HOSTS}/${name}`, `${MACHINES}/${name}`];
      const addresses = addressList(`InternalIP ${address}`, `Hostname ${name}`);
      await admin.create(REQUESTS, object);
      await status(host, { keyFingerprint: fingerprint, admittedBy: "Serial", admittedAt: new Date().toISOString() });
      await createAccount(controller, name, fingerprint);
      await lab.createMachine(name, { "rollcall.internal/host": name });
      await status(`${REQUESTS}/${object.metadata.name}`, {
        sealedToken: await lab.cluster.serviceAccountToken("rollcall-hosts", name),
      });
      await admin.patch(machine, { metadata: { annotations: linker({ "internal-ip": address, hostname: name }) } });
      await status(machine, { addresses });
      await status(host, { nodeName: name });
      await admin.patch(machine, { metadata: { annotations: { "rollcall.internal/pin": fingerprint } } });
      await certify(client, "kube-apiserver-client-kubelet", "client auth");
      const { uid } = (await admin.create(NODES, { metadata: { name }, status: { addresses } })).metadata;
      await status(machine, { nodeRef: { kind: "Node", name, uid } });
      await admin.patch(`${NODES}/${name}`, { metadata: { annotations: { "machine.openshift.io/machine": name } } });
      await certify(serving, "kubelet-serving", "server auth");
    });
  });
}
