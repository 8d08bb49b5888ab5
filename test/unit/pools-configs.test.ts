import { generateKeyPairSync } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { endpointOf, fileOf, withHostKeys } from "../../src/access/endpoint.ts";
import { externalBalancer } from "../../src/access/external-balancer.ts";
import { haproxyConfig } from "../../src/access/haproxy.ts";
import { knownHosts, sshConfig } from "../../src/access/ssh-config.ts";
import { parseSshKey, sshKeyOfP256 } from "../../src/access/ssh-key.ts";
import { OPENSHIFT_MACHINES } from "../../src/api/machine-kind.ts";
import { ALL_ABILITIES } from "../../src/install/manifests/abilities.ts";
import { stagesOf } from "../../src/install/plan/installation.ts";
import { poolCrd } from "../../src/pools/install/manifests.ts";
import { summariseSecret } from "../../src/pools/services/secret-summary.ts";
import type { Json } from "../lab/cluster/client.ts";

const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const KEY = sshKeyOfP256(publicKey.export({ format: "jwk" }));

const holder = (name, address, metadata = {}) => ({
  metadata: { name, ...metadata },
  status: { addresses: [{ type: "InternalIP", address }] },
});

test("a public key is taken as people paste it, and refused when it is damaged", () => {
  for (const text of [KEY, ` ${KEY} me@example.com, my laptop\r\n`, KEY.replace(" ", "\t"), KEY.replace(/=+$/, "")]) {
    expect(parseSshKey(text)).toBe(KEY);
  }
  const relabelled = KEY.replace(/^\S+/, "ssh-rsa");
  for (const text of ["", KEY.slice(0, -8), relabelled, `command="x" ${KEY}`, `${KEY} one\n${KEY}`]) {
    expect(parseSshKey(text)).toBeUndefined();
  }
});

test("no name, address or key adds a line or a word to a config", () => {
  const junk = fc.string({ unit: fc.constantFrom(..."\n\r\t \0\u2028#\"'\\*%$,x".split("")), maxLength: 4 });
  const around = (text) =>
    fc.oneof(
      fc.constant(text),
      fc.tuple(junk, junk).map(([a, b]) => a + text + b),
    );
  function configs(name, address, key) {
    const machine = holder(name, address, { annotations: { "rollcall.internal/ssh-host-keys": key } });
    const servers = [endpointOf(name, machine) ?? []].flat().map((endpoint) => withHostKeys(endpoint, machine));
    return fileOf([
      ...haproxyConfig([{ name: "web", port: 80, targetPort: 80, servers }], {}),
      ...sshConfig(servers, { user: "core", knownHostsFile: "known", identityFiles: [] }),
      ...knownHosts(servers),
    ]).split("\n");
  }
  const clean = configs("w1", "10.0.0.1", KEY);
  expect(clean).toEqual(expect.arrayContaining(["  server w1 10.0.0.1:80 check", "Host w1", `w1 ${KEY}`]));
  fc.assert(
    fc.property(around("w1"), around("10.0.0.1"), around(KEY), (name, address, key) => {
      const lines = configs(name, address, key).map((line) => line.replaceAll(/x*w1x*/g, "w1"));
      expect(lines.filter((line) => !clean.includes(line))).toEqual([]);
      expect(lines.length).toBeLessThanOrEqual(clean.length);
    }),
    { numRuns: 2000 },
  );
});

test("what is kept of a Secret names its private keys and holds none of them", () => {
  const pem = privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  const data = { id: btoa(pem), cut: btoa(pem.slice(0, 100)), "id.pub": btoa(KEY) };
  expect(summariseSecret({ metadata: { name: "keys", uid: "1" }, data })).toEqual({
    revision: expect.stringMatching(/^[0-9a-f]{64}$/),
    keys: ["cut", "id", "id.pub"],
    privateKeys: ["id"],
  });
});

describe("the external balancer", () => {
  const MASTER = { "node-role.kubernetes.io/master": "" };
  const host = (name, spec = {}, admittedBy = "Serial") => ({
    metadata: { name },
    spec,
    status: { nodeName: name, admittedBy },
  });
  const hosts = [
    host("adopted", {}, "Adoption"),
    host("blocked", { blocked: true }),
    host("declared", { role: "ControlPlane" }),
    host("pretender"),
    host("standby"),
    host("worker"),
  ];
  const nodes = [
    holder("adopted", "10.9.9.9", { labels: { ...MASTER, "node-role.kubernetes.io/worker": "" } }),
    holder("blocked", "10.9.9.9"),
    holder("hostless", "10.0.1.1", { labels: MASTER }),
    holder("pretender", "10.9.9.9", { labels: MASTER }),
    { ...holder("standby", "10.9.9.9"), spec: { taints: [{ key: "rollcall.internal/standby" }] } },
    holder("worker", "10.9.9.9"),
  ];
  const machines = new Map(hosts.map(({ metadata: { name } }, i) => [name, holder(name, `10.0.0.${i + 1}`)]));
  const pool = (name, port) => ({
    metadata: { name },
    spec: { roles: [{ name: "web" }], services: { loadBalancer: [{ name: "lb", role: "web", port }] } },
    status: { members: [{ host: "worker", role: "web", state: "Active" }] },
  });
  function balance(pools, wishes = {}) {
    const { listeners, warnings } = externalBalancer({ hosts, nodes, machines, pools } as Json, wishes);
    const lines = listeners.map(({ name, port, servers }) => `${name}:${port} ${servers.map((s) => s.address).join()}`);
    return { lines, warnings };
  }

  test("uses validated addresses, and believes no new node that calls itself a master", () => {
    expect(balance([])).toEqual({
      lines: [
        "api:6443 10.0.0.1,10.0.0.3,10.0.1.1",
        "machine-config:22623 10.0.0.1,10.0.0.3,10.0.1.1",
        "ingress-http:80 10.0.0.1,10.0.0.6",
        "ingress-https:443 10.0.0.1,10.0.0.6",
      ],
      warnings: [expect.stringMatching(/role: ControlPlane.*pretender$/)],
    });
  });

  test("gives the ingress ports to a pool's role or entry", () => {
    const { lines } = balance([pool("edge", 443)], { ingress: { pool: "edge", role: "web" }, pool: false });
    expect(lines.slice(2)).toEqual(["ingress-http:80 10.0.0.6", "ingress-https:443 10.0.0.6"]);
    expect(balance([pool("edge", 443)]).lines.slice(2)).toEqual([
      "ingress-http:80 10.0.0.1,10.0.0.6",
      "edge.lb:443 10.0.0.6",
    ]);
  });

  test("refuses a port that is used twice, and a pool that does not exist", () => {
    const pools = [pool("one", 8080), pool("two", 8080)];
    const refusal = (problem) => expect.objectContaining({ problems: [expect.stringContaining(problem)] });
    expect(() => balance(pools)).toThrow(refusal("one.lb and two.lb both use port 8080"));
    expect(() => balance(pools, { pool: ["three"] })).toThrow(refusal("no HostPool three"));
    expect(balance(pools, { pool: ["two"] }).lines.at(-1)).toBe("two.lb:8080 10.0.0.6");
  });
});

test("without --host-pools, nothing of pools is installed and the controller has none of their rights", () => {
  const common = { namespace: "rollcall", image: "node", controllerBundle: "", abilities: ALL_ABILITIES, config: {} };
  function installed(hostPools) {
    const stages = stagesOf({ ...common, observeOnly: false, hostPools, machines: OPENSHIFT_MACHINES });
    const manifests: Json[] = stages.flatMap((stage) => stage.manifests);
    const bindings = manifests.filter(({ subjects }) => subjects?.some(({ name }) => name === "controller"));
    const roles = manifests.filter(({ metadata }) => bindings.some(({ roleRef }) => roleRef.name === metadata.name));
    const rules = roles.flatMap(({ rules = [] }) => rules).filter(({ resourceNames }) => resourceNames === undefined);
    return [...manifests.map(({ metadata }) => metadata.name), ...rules.flatMap(({ resources }) => resources)];
  }
  for (const word of ["hostpools.rollcall.internal", "rollcall-pools", "hostpools", "secrets", "deployments"]) {
    expect([word, installed(false).includes(word), installed(true).includes(word)]).toEqual([word, false, true]);
  }
});

test("every field that is particular to a HostPool has a description", () => {
  const { spec, status } = (poolCrd() as Json).spec.versions[0].schema.openAPIV3Schema.properties;
  const undescribed = (schema) =>
    Object.entries<Json>((schema.items ?? schema).properties ?? {}).flatMap(([name, field]) => [
      ...(field.description ? [] : [name]),
      ...(["taints", "tolerations", "conditions"].includes(name) ? [] : undescribed(field)),
    ]);
  expect([...undescribed(spec), ...undescribed(status)]).toEqual([]);
});
