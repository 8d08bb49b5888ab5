import { expect, test } from "vitest";
import { abilitiesOf } from "../../src/install/manifests/abilities.ts";
import { configFor, type PolicyFlags } from "../../src/install/site/cluster-networks.ts";
import {
  asPulled,
  isImageReference,
  type Mirror,
  mirrorProblem,
  registryProblem,
} from "../../src/install/site/images.ts";
import { readInstallConfig } from "../../src/install/site/install-config.ts";
import { machineKindFor } from "../../src/install/site/machine-choice.ts";
import { runProcess } from "../lab/support/processes.ts";

const OVN = ["100.64.0.0/16", "100.88.0.0/16", "169.254.0.0/17"];
const machineNetwork = [{ cidr: "192.0.2.0/24" }];

function derive(document: object, flags: PolicyFlags = {}, operatorNetwork?: object) {
  const problems: string[] = [];
  const { networks } = readInstallConfig(document, operatorNetwork, problems);
  return { ...configFor(networks, flags, problems), problems };
}

test("the installer's defaults are reserved, but its machine network is no policy", () => {
  for (const networking of [undefined, { machineNetwork: [{ cidr: "10.0.0.0/16" }] }]) {
    expect(derive({ networking })).toMatchObject({
      machineNetworks: [],
      reservedNetworks: ["10.128.0.0/14", "172.30.0.0/16", ...OVN],
      externalIPNetworks: [],
      problems: [],
    });
  }
  expect(derive({}, { machineNetwork: ["10.0.0.0/16"] }).machineNetworks).toEqual(["10.0.0.0/16"]);
});

test("old spellings are converted, and count only where the new ones are empty", () => {
  const old = {
    machineCIDR: "198.51.100.0/24",
    serviceCIDR: "172.31.0.0/16",
    clusterNetworks: [{ cidr: "10.132.0.0/14", hostSubnetLength: 9 }],
    type: "OpenShiftSDN",
  };
  const platform = { external: { apiVIP: "198.51.100.5", ingressVIP: "198.51.100.9", ingressVIPs: ["198.51.100.6"] } };
  expect(derive({ networking: { ...old, serviceNetwork: [] }, platform })).toMatchObject({
    machineNetworks: ["198.51.100.0/24"],
    reservedNetworks: ["10.132.0.0/14", "172.31.0.0/16", "198.51.100.5/32", "198.51.100.6/32"],
    problems: [],
  });
  expect(derive({ networking: { ...old, machineNetwork, networkType: "OVNKubernetes" } })).toMatchObject({
    machineNetworks: ["192.0.2.0/24"],
    reservedNetworks: expect.arrayContaining(OVN),
  });
});

test("a dual-stack cluster reserves OVN's ranges of both families, and flags add to them", () => {
  const networking = { clusterNetwork: [{ cidr: "10.128.0.0/14" }, { cidr: "FD01:0::/48" }] };
  expect(derive({ networking }, { reservedNetwork: ["192.0.2.5/32"] }).reservedNetworks).toEqual([
    ...["10.128.0.0/14", "fd01::/48", "172.30.0.0/16"].concat(OVN),
    "fd98::/64",
    "fd97::/64",
    "fd69::/112",
    "192.0.2.5/32",
  ]);
});

test("moving the join subnet, in the install config or in a manifest, frees its usual range", () => {
  const networking = { machineNetwork: [{ cidr: "100.64.8.0/24" }] };
  const ovnKubernetesConfig = { ipv4: { internalJoinSubnet: "100.99.0.0/16" } };
  expect(derive({ networking }).problems).toEqual([
    "networking.machineNetwork[0].cidr (100.64.8.0/24) overlaps OVN's join subnet (100.64.0.0/16)",
  ]);
  for (const moved of [
    derive({ networking: { ...networking, ovnKubernetesConfig } }),
    derive({ networking }, {}, { spec: { defaultNetwork: { ovnKubernetesConfig } } }),
  ]) {
    expect(moved.problems).toEqual([]);
    expect(moved.reservedNetworks).toEqual(["10.128.0.0/14", "172.30.0.0/16", "100.99.0.0/16", ...OVN.slice(1)]);
  }
});

test("all problems come together, each by its field's name, and none shows a password", () => {
  const { problems } = derive(
    {
      platform: { vsphere: { apiVIPs: ["172.30.0.9", "api"] } },
      proxy: { httpProxy: "me:hunter2@proxy:3128", httpsProxy: "ftp://me:hunter2@proxy", noProxy: "a.test, *.b.test" },
      networking: {
        networkType: "OVNKubernetes.",
        machineNetwork: [{ cidr: "10.128.4.0/24" }, { cidr: "192.0.2.0" }],
        clusterNetworks: [{ cidr: "10.128.0.0/14", hostSubnetLength: 23 }],
      },
    },
    { externalIpNetwork: ["172.30.0.0/24"] },
  );
  expect(problems.map((problem) => problem.split(/:| \(/)[0])).toEqual([
    "platform.vsphere",
    "proxy.httpProxy",
    "proxy.httpsProxy",
    "proxy.noProxy",
    "proxy.noProxy",
    "networking.machineNetwork[1].cidr",
    "networking.clusterNetworks[0].hostSubnetLength",
    "networking.networkType",
    "platform.vsphere.apiVIPs[1]",
    "networking.machineNetwork[0].cidr",
    "--external-ip-network",
    "platform.vsphere.apiVIPs[0]",
  ]);
  expect(problems.join()).not.toContain("hunter2");
});

test.each([
  [{ platform: { none: {} } }, "Machine"],
  [{ platform: { external: {} }, capabilities: { baselineCapabilitySet: "v4.11" } }, "Machine"],
  [{ capabilities: { baselineCapabilitySet: "None", additionalEnabledCapabilities: ["MachineAPI"] } }, "Machine"],
  [{ platform: { none: {} }, capabilities: { baselineCapabilitySet: "None" } }, "HostMachine"],
  [{ platform: { baremetal: {} } }, "HostMachine"],
])("%j uses the kind %s", (document, kind) => {
  const problems: string[] = [];
  expect(machineKindFor(readInstallConfig(document, undefined, problems).machineApi).kind).toBe(kind);
  expect(problems).toEqual([]);
});

test("a well-formed proxy passes", () => {
  const proxy = { httpProxy: "http://me:pw@p.test:3128", httpsProxy: "", noProxy: ".a.test,192.0.2.0/24,2001:db8::1" };
  expect(derive({ proxy, platform: { none: {} } }).problems).toEqual([]);
});

const DIGEST = `@sha256:${"a".repeat(64)}`;
const BY_TAG = "registry.access.redhat.com/ubi9/nodejs-24-minimal:latest";
const BY_DIGEST = BY_TAG.replace(":latest", DIGEST);
const mirror = (source: string, by: Mirror["by"] = "digest") => [{ source, by, locations: ["m.test:5000/all"] }];

test.each([
  [BY_TAG, [], undefined],
  [BY_TAG, mirror("quay.io/openshift"), "pass --image m.test:5000/ubi9/nodejs-24-minimal@sha256:DIGEST"],
  [BY_TAG, mirror("registry.access.redhat.com/ubi9"), "only pulls by digest"],
  [BY_TAG, mirror("registry.access.redhat.com", "tag"), undefined],
  [BY_DIGEST, mirror("registry.access.redhat.com/ubi9"), undefined],
  [BY_DIGEST, mirror("*.redhat.com"), undefined],
  [BY_DIGEST, mirror("registry.access.redhat.com/ubi"), "copy it to a mirror"],
  ["m.test:5000/node:24", mirror("quay.io"), undefined],
])("%s with mirrors %j: %s", (image, mirrors, remedy) => {
  expect(mirrorProblem(image, mirrors)).toEqual(remedy && expect.stringContaining(remedy));
});

test.each([
  ["m.test/a/node:24", "m.test", true],
  ["m.test/a/node:24", "m.test/a", true],
  ["m.test/a/node:24", "m.test/a/node:24", true],
  ["m.test/a/node:24", "m.test/a/node:22", false],
  ["m.test/a/node:24", "m.test/a/no", false],
  ["m.test:5000/node", "m.test", false],
  ["a.b.m.test:5000/node", "*.m.test", true],
  ["m.test/node", "*.m.test", false],
])("%s lies in the registry scope %s: %s", (image, scope, isInside) => {
  const problem = (list: string) =>
    registryProblem(image, { spec: { registrySources: { [list]: ["x.test", scope] } } });
  expect(problem("allowedRegistries")).toEqual(isInside ? undefined : expect.stringContaining("allowedRegistries"));
  expect(problem("blockedRegistries")).toEqual(isInside ? expect.stringContaining(`"${scope}"`) : undefined);
  expect(problem("insecureRegistries")).toBeUndefined();
});

test("the release check refuses a bare tag, and a pinned image is pulled by its digest alone", async () => {
  const check = (image: string) => runProcess([process.execPath, "scripts/check-release.ts", image]);
  expect(await check(BY_TAG)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("is a bare tag") });
  expect(await check(BY_TAG + DIGEST)).toMatchObject({ exitCode: 0 });
  expect([BY_TAG + DIGEST, BY_TAG].map(asPulled)).toEqual([BY_DIGEST, BY_TAG]);
});

test("an image needs its registry, and holds nothing that a shell would read", () => {
  expect([BY_DIGEST, "localhost/node", "[::1]:5000/a/b:c", "m:5000/n"].filter(isImageReference)).toHaveLength(4);
  expect(
    ["node:24", "library/node", "m.test/a b", "m.test/$(a)", "m.test/a@sha256:DIGEST"].filter(isImageReference),
  ).toEqual([]);
});

test.each([
  ["OpenShift", "4.10.67", false, false],
  ["OpenShift", "4.16.0", false, true],
  ["OpenShift", "4.17.0-okd-scos.0", true, true],
  ["OpenShift", "5.0.0", true, true],
  ["Kubernetes", "1.29.9", false, true],
  ["Kubernetes", "1.30.0+k3s1", true, true],
] as const)("%s %s: agents %s, restricted pods %s", (product, version, agents, restrictedPods) => {
  expect(abilitiesOf({ product, version })).toEqual({ agents, restrictedPods });
});
