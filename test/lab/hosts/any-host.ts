/** Hosts that the API server accepts, however odd. */
import fc from "fast-check";
import { isListed } from "../../../src/host/listing.ts";

const matching = fc.stringMatching;
const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const map = (key, value) => fc.dictionary(key, value, { minKeys: 1, maxKeys: 3, noNullPrototype: true });

const TRICKY = ["", " ", "N/A", "Default string", "0", "00123", "1.5", "1.23457E+11", "#REF!", "null", "~", "no", "<<"];
const PIECES = Array.from(`=+-@'"#,;|:\\ \t\r\n\u00a0\u200b\u202e\u2028\u0085\u{e0001}éaZ9`);
const anyText = fc.oneof(
  fc.constantFrom(...TRICKY),
  fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join("")),
  matching(/^[A-Z0-9]{7}$/),
);
const name = fc.oneof(
  fc.constantFrom("total", "localhost", "api", "name", "10.0.0.1", "007", "true", "null", "1e3", "x".repeat(70)),
  matching(/^[a-z][a-z0-9]{1,5}(\.example\.test)?$/),
);
const key = fc.oneof(
  fc.constantFrom("rollcall.internal/rack", "rollcall.internal/chassis", "constructor", "1", "on", "example.com/A_b"),
  matching(/^[a-zA-Z]{1,3}$/),
);
const value = fc.constantFrom("", "a", "007", "1.50", "no", "null", "true", "12E4", "A-b_c.d");
const fingerprint = matching(/^SHA256:[A-Za-z0-9+/]{43}$/);
const time = fc.constantFrom("2026-01-01T00:00:00Z", "2026-03-04T05:06:07.089+01:00");

const match = some({
  serial: anyText,
  uuid: fc.oneof(fc.uuid(), fc.constantFrom("0".repeat(32), "4C4C4544-0051-5810-8034-B7C04F314B33")),
  mac: fc.oneof(matching(/^([0-9a-fA-F]{2}[-:.]?){5}[0-9a-fA-F]{2}$/), fc.constant("00:00:00:00:00:00")),
  keyFingerprint: fingerprint,
  tpm: matching(/^[0-9a-f]{64}$/),
  secretHash: matching(/^sha256:[0-9a-f]{64}$/),
}).filter((fields) => Object.keys(fields).length > 0);

const taint = fc.tuple(key, fc.constantFrom("NoSchedule", "NoExecute"), some({ value }));

const spec = some({
  match,
  role: fc.constantFrom("Worker", "Infra", "ControlPlane", "Bastion", "Custom:worker-rt"),
  nodeLabels: map(key, value),
  taints: fc
    .uniqueArray(taint, { minLength: 1, maxLength: 3, selector: ([key]) => key })
    .map((all) => all.map(([key, effect, rest]) => ({ key, effect, ...rest }))),
  bmc: fc.constantFrom(
    { address: "192.0.2.9" },
    { address: "idrac-virtualmedia://bmc.example.test/redfish/v1/Systems/1", credentialsName: "007" },
    { address: "redfish://192.0.2.9", certificateFingerprint: `${"ab:".repeat(31)}ab` },
  ),
  addresses: fc.constantFrom(["192.0.2.7"], ["2001:DB8:0::7", "192.0.2.8"]),
  blocked: fc.boolean(),
  approval: fc.record({ keyFingerprint: fingerprint, by: anyText }, { noNullPrototype: true }),
  replacement: fc.tuple(anyText, time, fc.constantFrom(1, 1.5, "1.5", false)).map(([serial, expiresAt, any]) => ({
    id: "12345678",
    expiresAt,
    serial,
    by: "admin",
    machine: { spec: { providerSpec: { value: { any } } } },
  })),
  retired: fc.array(match, { minLength: 1, maxLength: 2 }),
});

const pin = fc.record(
  { keyFingerprint: fingerprint, admittedBy: fc.constant("Serial"), admittedAt: time, tpm: matching(/^[0-9a-f]{64}$/) },
  { noNullPrototype: true },
);

const host = fc
  .tuple(
    name,
    some({
      labels: map(key, value),
      annotations: map(
        key.map((each) => each.toUpperCase()),
        anyText,
      ),
    }),
  )
  .chain(([name, metadata]) =>
    fc.tuple(spec, some({ status: pin })).map(([spec, rest]) => ({ metadata: { name, ...metadata }, spec, ...rest })),
  );

export const anyHosts = (minLength, maxLength) =>
  fc.uniqueArray(host, { minLength, maxLength, selector: ({ metadata }) => metadata.name });

/** What a backup must bring back. */
export function essenceOf(host) {
  const { metadata, spec, status } = host;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => !/^rollcall.internal\/(un)?listed/.test(key),
  );
  const { keyFingerprint, admittedBy, admittedAt, tpm } = status ?? {};
  return {
    name: metadata.name,
    isListed: isListed(host),
    labels: metadata.labels,
    annotations: Object.fromEntries(annotations),
    spec,
    keyFingerprint,
    admittedBy,
    admittedAt,
    tpm,
  };
}
