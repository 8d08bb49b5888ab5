import { expect, test } from "vitest";
import { withHostFiles } from "../../src/install/manifests/pointer-config.ts";

const ignition = {
  version: "3.2.0",
  config: { merge: [{ source: "https://api-int.example.test:22623/config/worker" }] },
};
const secretFile = {
  path: "/etc/rollcall/join-secret",
  mode: 0o600,
  overwrite: true,
  contents: { source: "data:,s3" },
};

const changed = (config: object, hostname?: string) =>
  JSON.parse(withHostFiles(JSON.stringify(config), "worker.ign", { secret: "s3", hostname }));

test("all else in the config is kept, and an earlier secret is replaced", () => {
  const kept = { path: "/etc/hostname", contents: { source: "data:,theirs" } };
  const storage = { disks: [{ device: "/dev/sdb" }], files: [kept, { path: secretFile.path }] };
  const config = { ignition, passwd: { users: [{ name: "core" }] }, storage };
  expect(changed(config)).toEqual({ ...config, storage: { ...storage, files: [kept, secretFile] } });
  expect(changed(config, "w07").storage.files).toEqual([
    secretFile,
    { path: "/etc/hostname", mode: 0o644, overwrite: true, contents: { source: "data:,w07%0A" } },
  ]);
});

test.each([
  ['{"ignition":{"version":"2.2.0"}}', "not an Ignition 3 config"],
  ['{"ignition":{"version":"3.2.0"},"storage":{"files":{}}}', "not an Ignition 3 config"],
  ['{"password": hunter2}', /^worker.ign is not valid UTF-8 JSON(?!.*hunter2)/],
])("%s is refused", (text, cause) => {
  expect(() => withHostFiles(text, "worker.ign", { secret: "s3" })).toThrow(cause);
});

test("a config that Ignition would replace with another is refused, and an empty replace is harmless", () => {
  const source = "https://provision.example.test/w.ign";
  for (const config of [{ replace: { source } }, { ...ignition.config, Replace: { Source: source } }]) {
    expect(() => changed({ ignition: { ...ignition, config } })).toThrow("ignition.config.replace");
  }
  for (const replace of [{ source: null, verification: {} }, {}, null]) {
    expect(changed({ ignition: { ...ignition, config: { replace } } }).storage.files).toEqual([secretFile]);
  }
});
