/** Every parser meets random text and damaged good input. It may refuse, but only in the way that it promises. */
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readKubeletFlags } from "../../agent/discover/kubelet-unit.ts";
import { parseSerial, parseUuid } from "../../src/api/hardware.ts";
import { InputError } from "../../src/api/input-error.ts";
import { MAX_SEALED_REQUEST_LENGTH } from "../../src/api/join-request.ts";
import { readClaim } from "../../src/fleet/claim.ts";
import { readInstallConfig } from "../../src/install/site/install-config.ts";
import { readInventory } from "../../src/inventory/inventory.ts";
import { proxyFromEnvironment } from "../../src/kube/proxy.ts";
import { parseAddress, reverseName, unusableRange } from "../../src/net/address.ts";
import { parseDnsName } from "../../src/net/dns-name.ts";
import { parseMac } from "../../src/net/mac.ts";
import { findNetwork, parseNetwork } from "../../src/net/network.ts";
import { unwrap, wrap } from "../../src/pki/envelope.ts";
import { joinKeyOf } from "../../src/pki/join-key.ts";
import { generateKey, pointOf } from "../../src/pki/keys.ts";
import { makeClientCsr } from "../../src/pki/make-csr.ts";
import { readCsr } from "../../src/pki/read-csr.ts";
import { signRequest } from "../../src/pki/sign-request.ts";
import { MAX_EK_CERTIFICATE_BYTES } from "../../src/pki/tpm-binding.ts";
import { verifyRequest } from "../../src/pki/verify-request.ts";
import { formatDuration, parseDurationMs } from "../../src/runtime/duration.ts";
import { yamlDocuments } from "../../src/text/yaml.ts";
import { makeCsr } from "../lab/cluster/certificates.ts";
import { LINKER } from "../lab/cluster/paths.ts";

fc.configureGlobal({ seed: Number(process.env.FUZZ_SEED ?? 6), numRuns: Number(process.env.FUZZ_RUNS ?? 300) });

const PRINTABLE = /^[ -~]*$/;
const anyText = fc.string({ unit: "binary" });
const snippet = fc.oneof(anyText, fc.constantFrom(..."\n\r\t \0\"'\\$%/:.,;=-#[]{}&*!|0fx".split(""), "", "__proto__"));
const forAll = (arbitrary, check) => fc.assert(fc.property(arbitrary, (value) => void check(value)));

/** Good input with a few pieces cut out or put in. */
function damaged(good) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(3), snippet), { maxLength: 3 });
  return fc.tuple(typeof good === "string" ? fc.constant(good) : good, edits).map(([text, changes]) =>
    changes.reduce((result: string, [place, length, insert]) => {
      const at = place % (result.length + 1);
      return result.slice(0, at) + insert + result.slice(at + length);
    }, text as string),
  );
}

/** A good document in which one value, at any depth, has been swapped for any JSON. */
function misshapen(good) {
  if (typeof good !== "object") return fc.jsonValue({ maxDepth: 2 });
  const swaps = Object.keys(good).map((key) =>
    misshapen(good[key]).map((value) => Object.assign(structuredClone(good), { [key]: value })),
  );
  return fc.oneof(fc.jsonValue({ maxDepth: 2 }), ...swaps, ...swaps);
}

const address = fc.oneof(fc.ipV4(), fc.ipV4Extended(), fc.ipV6());
const network = fc.tuple(address, fc.nat(130)).map((parts) => parts.join("/"));

test.each([
  ["an address", parseAddress, address, /^[\d.]+$|^[\da-f:]+$/],
  ["a network", (text) => parseNetwork(text)?.cidr, network, /^[\da-f:.]+\/\d+$/],
  ["a DNS name", parseDnsName, fc.mixedCase(fc.domain()), /^[a-z\d][-a-z\d.]{0,252}$/],
  ["a MAC", parseMac, fc.stringMatching(/^([\da-fA-F]{2}[-:]?){6}$/), /^([\da-f]{2}:){5}[\da-f]{2}$/],
  ["a UUID", parseUuid, fc.mixedCase(fc.uuid()), /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/],
  ["a serial", parseSerial, fc.string(), /^[ -`{-~]{1,128}$/],
])("%s is refused, or given in a form that parses to itself", (_, parse, good, form) => {
  let parsed = 0;
  forAll(fc.oneof(anyText, good, damaged(good)), (text) => {
    const result = parse(text);
    if (result === undefined) return;
    parsed++;
    expect(result).toMatch(form);
    expect(parse(result)).toBe(result);
  });
  expect(parsed).toBeGreaterThan(20);
});

test("an IPv6 address is printed as the URL standard prints it, and lies in its own network", () => {
  forAll(fc.tuple(fc.ipV6(), fc.nat(32)), ([text, length]) => {
    const parsed = parseAddress(text)!;
    const standard = new URL(`http://[${text}]`).hostname.slice(1, -1);
    // Go prints an IPv4-mapped address as IPv4.
    if (/^::ffff:\w+:\w+$/.test(standard)) expect(parsed).toMatch(/^[\d.]+$/);
    else expect(parsed).toBe(standard);
    expect(findNetwork([parseNetwork(`${parsed}/${length}`)!], parsed)).toBeDefined();
    expect(`${unusableRange(parsed)} ${reverseName(parsed)}`).toMatch(/\.arpa$/);
  });
});

test("a duration is refused or is a finite time, and a formatted one reads back as no longer", () => {
  forAll(damaged(fc.stringMatching(/^(\d{1,7}[smhd]?){1,3}$/)), (text) =>
    expect(parseDurationMs(text) ?? 0).toSatisfy((ms: number) => Number.isInteger(ms) && ms >= 0),
  );
  forAll(fc.integer({ min: 1000, max: 1e13 }), (ms) =>
    expect(parseDurationMs(formatDuration(ms))).toSatisfy((read: number) => read <= ms && read > ms / 2),
  );
});

test("no NO_PROXY is an error", () => {
  forAll(fc.tuple(damaged(network), fc.constantFrom("192.0.2.1", "[2001:db8::1]", "api.test")), ([NO_PROXY, host]) =>
    expect(["http://p", undefined]).toContain(proxyFromEnvironment(`https://${host}`, { HTTPS_PROXY: "p", NO_PROXY })),
  );
});

test("a claim is refused in printable words, or holds only canonical values", () => {
  const [addresses, name] = [damaged(fc.array(address, { maxLength: 3 }).map(String)), damaged(fc.domain())];
  const model = {
    [`${LINKER}/internal-ip`]: addresses,
    [`${LINKER}/hostname`]: name,
    [`${LINKER}/internal-dns`]: name,
  };
  forAll(fc.record(model, { requiredKeys: [] }), (annotations) => {
    const claim = readClaim({ metadata: { name: "m", annotations } });
    if (!claim.ok) expect(claim.message).toMatch(PRINTABLE);
    else
      for (const { type, address: value } of claim.addresses)
        expect((type === "InternalIP" ? parseAddress : parseDnsName)(value)).toBe(value);
  });
});

describe("a JoinRequest", async () => {
  const key = generateKey();
  const statement = {
    nodeName: "w01",
    hardware: { serial: "S1", macs: ["52:54:00:12:34:56"] },
    secret: "hush-hush",
    clientCertificateExpiresAt: "2030-01-01T00:00:00Z",
  };
  const joinKey = joinKeyOf(generateKey());
  const keys = { hostKey: key, joinKey: pointOf(joinKey.privateKey) };
  const tpm = { ek: Buffer.alloc(256, 0xff), opened: { secret: Buffer.alloc(32), expires: "2030-01-01T00:00:00Z" } };
  const good = await signRequest(statement, { ...keys, ...tpm, replyKey: key, requester: "me" });
  const verify = (request) => verifyRequest({ ...good, spec: { requester: "me", request } }, joinKey);

  test("that holds all that an agent can send is within the limit", async () => {
    const [nodeName, serial, uuid] = ["n".repeat(253), "S".repeat(128), "u".repeat(36)];
    const hardware = { serial, uuid, macs: Array(32).fill("52:54:00:12:34:56") };
    const full = { ...statement, nodeName, hardware, formerBoard: { serial, uuid }, secret: "s".repeat(64) };
    const opened = { ...tpm.opened, certificate: Buffer.alloc(MAX_EK_CERTIFICATE_BYTES) };
    const { spec } = await signRequest(
      {
        ...full,
        address: parseAddress("2001:1db8:1111:2222:3333:4444:5555:6666"),
        servingCertificateExpiresAt: tpm.opened.expires,
      },
      { ...keys, ...tpm, opened, replyKey: key, requester: `system:node:${nodeName}` },
    );
    expect(spec!.request.length).toBeLessThanOrEqual(MAX_SEALED_REQUEST_LENGTH);
  });

  test("that is damaged is refused, or says just what was signed", async () => {
    const signed = await verifyRequest(good, joinKey);
    expect(signed.ok).toBe(true);
    const holds = fc.asyncProperty(fc.oneof(anyText, damaged(good.spec!.request)), async (text) => {
      const verdict = await verify(text);
      expect(verdict).toEqual(
        verdict.ok ? signed : { ok: false, reason: "InvalidRequest", message: expect.stringMatching(PRINTABLE) },
      );
    });
    await fc.assert(holds);
  });

  test("that is well signed, whatever it holds, is read or refused without showing its secret", async () => {
    const payload = JSON.parse((await unwrap(good.spec!.request, joinKey.privateKey)).payload);
    const texts = fc.oneof(
      misshapen(payload).map((value) => JSON.stringify(value)),
      damaged(JSON.stringify(payload)),
    );
    const holds = fc.asyncProperty(texts, async (text) => {
      const verdict = await verify(await wrap(text as string, { ...keys, nodeName: "w01" }));
      expect(verdict.ok ? verdict.applicant.nodeName : verdict.message).toMatch(PRINTABLE);
      if (!verdict.ok) expect(verdict.message).not.toContain("hush");
    });
    await fc.assert(holds);
  });
});

describe("a CSR", () => {
  const key = generateKey();

  test("of the agent's reads back as made, for a name of any length", () => {
    forAll(fc.integer({ min: 1, max: 253 }), (length) => {
      const name = "n".repeat(length);
      expect(readCsr(btoa(makeClientCsr(name, key)))).toEqual({
        ok: true,
        commonName: `system:node:${name}`,
        dnsNames: [],
        addresses: [],
      });
    });
  });

  test("that is damaged is read or refused, in printable words", () => {
    const { csr } = makeCsr({
      commonName: "system:node:w01",
      groups: ["system:nodes"],
      dnsNames: ["w01"],
      ipAddresses: ["192.0.2.1", "2001:db8::1"],
    });
    const [first, ...lines] = csr.trim().split("\n");
    const last = lines.pop();
    const inDer = damaged(atob(lines.join(""))).map((bytes) =>
      [first, Buffer.from(bytes, "latin1").toString("base64"), last].join("\n"),
    );
    forAll(fc.oneof(inDer, inDer, damaged(csr)), (text) => {
      const content = readCsr(Buffer.from(text).toString("base64"));
      if (content.ok) for (const each of content.addresses) expect(parseAddress(each)).toBe(each);
      else expect(content.message).toMatch(PRINTABLE);
    });
  });
});

test("kubelet's unit gives the same flags with any comment in it, and never an error when it is damaged", () => {
  const lines = [
    "[Service]",
    'Environment="IP=192.0.2.1" NAME=w01',
    "ExecStart=/usr/bin/kubelet \\",
    "  --node-ip=${IP} \\",
    "  --hostname-override=${NAME}",
  ];
  const read = (text) =>
    readKubeletFlags({ list: () => [], read: (path) => (path.endsWith(".service") ? text : undefined) } as any);
  forAll(fc.tuple(fc.nat(lines.length), anyText), ([at, comment]) => {
    const text = lines.toSpliced(at, 0, `# ${comment.replace(/[\r\n]/g, "")} --node-ip=192.0.2.9`).join("\n");
    expect(read(text)).toMatchObject({ nodeIP: "192.0.2.1", hostnameOverride: "w01" });
  });
  forAll(damaged(lines.join("\n")), (text) => expect(read(text).hostnameOverride).not.toBe(""));
});

/** Gives nothing if the input is refused as bad input. Any other error is a fault. */
function unlessRefused(read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

test("an inventory is refused as bad input, or gives Hosts with valid names that differ", async () => {
  const csv =
    'name,serial,mac,role,labels,taints\nw01,S1,52:54:00:12:34:56,Worker,"a=b,c=d",k=v:NoSchedule\nw02,S2,,,,\n';
  const spec = {
    match: { serial: "S1" },
    role: "Worker",
    nodeLabels: { a: "b" },
    taints: [{ key: "k", effect: "NoSchedule" }],
    retired: [{ serial: "S0" }],
  };
  const host = {
    apiVersion: "rollcall.internal/v1alpha1",
    kind: "Host",
    metadata: { name: "w01", labels: { a: "b" }, annotations: { a: "b" } },
    spec,
  };
  const named = (file, texts) => fc.tuple(fc.constant(file), texts);
  const inputs = fc.oneof(
    named("hosts.csv", damaged(csv)),
    named(
      "hosts.yaml",
      damaged("hosts:\n  - &a {name: w01, serial: S1, labels: {a: b}}\n  - <<: *a\n    name: w02\n    serial: S2\n"),
    ),
    named(
      "hosts.json",
      misshapen(host).map((value) => JSON.stringify(value)),
    ),
    named("hosts", anyText),
  );
  await fc.assert(
    fc.asyncProperty(inputs, async ([file, text]) => {
      const read = await readInventory(Buffer.from(text), file).catch((error) => {
        expect(error).toBeInstanceOf(InputError);
      });
      const names = read?.entries.map((entry) => entry.host.metadata.name) ?? [];
      expect([...new Set(names.map(parseDnsName))]).toEqual(names);
    }),
  );
});

test("an install-config is read with its problems listed, and none shows the proxy's password", () => {
  const config = {
    platform: { none: { apiVIPs: ["192.0.2.5"] } },
    networking: {
      machineNetwork: [{ cidr: "192.0.2.0/24" }],
      clusterNetwork: [{ cidr: "10.128.0.0/14", hostPrefix: 23 }],
      serviceNetwork: ["172.30.0.0/16"],
      ovnKubernetesConfig: { ipv4: { internalJoinSubnet: "100.65.0.0/16" } },
    },
    proxy: { httpProxy: "http://me:hush@proxy.test", noProxy: ".example.test" },
    imageDigestSources: [{ source: "a.test/b", mirrors: ["c.test/d"] }],
  };
  forAll(
    fc.oneof(
      misshapen(config).map((value) => JSON.stringify(value)),
      damaged(JSON.stringify(config, null, 1)),
    ),
    (text) => {
      const problems = [];
      const read = unlessRefused(() =>
        readInstallConfig(yamlDocuments(text, "install-config.yaml")[0], undefined, problems),
      );
      for (const {
        network: { cidr },
      } of read?.networks.internal ?? [])
        expect(parseNetwork(cidr)?.cidr).toBe(cidr);
      expect(problems.filter((problem: string) => problem.startsWith("proxy.http")).join()).not.toContain("hush");
    },
  );
});
