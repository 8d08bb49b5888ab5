import { utils, write } from "@e965/xlsx";
import { describe, expect, test } from "vitest";
import { InputError } from "../../src/api/input-error.ts";
import { readInventory } from "../../src/inventory/inventory.ts";

const bytesOf = (data) => Buffer.from(typeof data === "string" || Buffer.isBuffer(data) ? data : JSON.stringify(data));
const read = (data, { columns = {}, sheets = [], file = "-" } = {}) =>
  readInventory(bytesOf(data), file, { columns: new Map(Object.entries(columns)), sheets });

/** Each host as its name and then its values, in one line. */
async function hosts(data, options?) {
  const { entries } = await read(data, options);
  return entries.map(({ host: { metadata, spec } }) =>
    [
      metadata.name,
      ...Object.values(spec.match ?? {}),
      spec.role,
      ...Object.values(metadata.labels ?? {}),
      spec.bmc?.address,
    ]
      .filter(Boolean)
      .join(" "),
  );
}

async function refusal(data, options?) {
  const error = await read(data, options).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  return [error.message, ...error.problems].join("\n");
}

const [MAC1, MAC2, BMC_MAC] = ["02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:00:ff"];
const UUID = "5b1f3c70-22aa-4e0d-8d11-7c9e0f6a4b21";

describe("another tool's export", () => {
  const netbox = (name, role, rest) => ({
    name,
    device_type: { model: "X" },
    site: { name: "S" },
    role: { name: role },
    ...rest,
  });
  const ome = (Type, DeviceName, tag) => ({
    Type,
    DeviceName,
    DeviceServiceTag: tag,
    DeviceManagement: [{ MacAddress: BMC_MAC, DnsName: "idrac-x" }],
  });
  const maas = (hostname, serial, mac) => ({
    system_id: "abc123",
    hostname,
    fqdn: `${hostname}.maas`,
    hardware_info: { system_serial: serial, mainboard_serial: "BOARD7" },
    boot_interface: { mac_address: mac },
    physicalblockdevice_set: [{ name: "sda", serial: "DISK7" }],
  });
  const bmh = `apiVersion: v1
kind: Secret
metadata: { name: a1-bmc }
stringData: { name: root, password: hunter2 }
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: { name: a1 }
spec: { bootMACAddress: "${MAC1}", rootDeviceHints: { serialNumber: DISK7 } }
status: { hardware: { systemVendor: { serialNumber: S1 }, storage: [{ serialNumber: DISK7 }] } }
---
apiVersion: agent-install.openshift.io/v1beta1
kind: NMStateConfig
metadata: { name: a1 }
spec: { interfaces: [{ name: eno1, macAddress: "${MAC1}" }] }
`;
  const installConfig = `apiVersion: v1
metadata: { name: lab }
compute: [{ name: worker, replicas: 2 }]
pullSecret: hunter2
platform:
  baremetal:
    hosts:
      - { name: a1, role: master, bootMACAddress: "${MAC1}", bmc: { address: "ipmi://192.0.2.1", password: hunter2 } }
      - { name: a2, bootMACAddress: "${MAC2}", bmc: { address: "redfish://192.0.2.2", password: hunter2 } }
`;

  test.each([
    [
      "NetBox",
      "Name,Status,Tenant,Site,Rack,Role,Serial number\na1,Active,,S,Hall 1 / Rack 7,Worker,S1\nsw1,Active,,S,,Leaf switch,S2\n",
      ["a1 S1 Hall-1-Rack-7"],
      1,
    ],
    [
      "NetBox",
      {
        next: null,
        results: [
          netbox("a1", "Server", { serial: "S1", rack: { name: "R 7" } }),
          netbox("a2", "Storage", { rack: null }),
          netbox(null, "Server"),
          netbox("PP:1", "Patch Panel"),
        ],
      },
      ["a1 S1 R-7", "a2"],
      2,
    ],
    [
      "OpenManage",
      { value: [ome(1000, "a1", "S1"), ome(2000, "mx", "S2"), ome(1000, "idrac-S3", "S3")] },
      ["a1 S1"],
      2,
    ],
    [
      "OpenManage",
      "Health State,Power State,Name,Identifier,Model,Type\nOk,On,a1,S1,R650,Compute\nOk,On,mx,S2,MX7000,Chassis\n",
      ["a1 S1"],
      1,
    ],
    [
      "OneView",
      {
        members: [
          { name: "ILOS1", serverName: "a1", serialNumber: "S1", virtualSerialNumber: null },
          { name: "Frame, bay 2", serverName: "a2", serialNumber: "S2", virtualSerialNumber: "V2", virtualUuid: UUID },
          { name: "ILOS3", serverName: "", serialNumber: "S3", virtualSerialNumber: null },
        ],
      },
      ["a1 S1", `a2 V2 ${UUID}`],
      1,
    ],
    ["OneView", { members: [{ name: "a1", serialNumberType: "Virtual", serialNumber: "V1" }] }, ["a1 V1"], 0],
    ["MAAS", [maas("a1", "S1", MAC1), maas("a2", "Unknown", MAC2)], [`a1 S1 ${MAC1}`, `a2 ${MAC2}`], 0],
    ["MAAS", maas("a1", "S1", MAC1), [`a1 S1 ${MAC1}`], 0],
    [
      "ServiceNow",
      {
        result: [
          {
            sys_id: "1",
            name: "Web server",
            host_name: "a1",
            serial_number: "S1",
            sys_class_name: "cmdb_ci_linux_server",
          },
          { sys_id: { value: "2" }, name: { value: "a2" }, host_name: { value: "" }, serial_number: { value: "S2" } },
          { sys_id: "3", name: "sw1", sys_class_name: "cmdb_ci_ip_switch" },
        ],
      },
      ["a1 S1", "a2 S2"],
      1,
    ],
    [
      "a list of hosts",
      "name,host_name,fqdn,serial_number\nA1,a1,a1.example.test,S1\n,,a2.example.test,S2\n",
      ["a1 S1", "a2.example.test S2"],
      0,
    ],
    [
      "installer",
      {
        kind: "AgentConfig",
        hosts: [
          {
            hostname: "a1",
            role: "master",
            rootDeviceHints: { serialNumber: "DISK7" },
            interfaces: [{ name: "eno1", macAddress: MAC1 }],
          },
        ],
      },
      [`a1 ${MAC1} ControlPlane`],
      0,
    ],
    ["a list of hosts", installConfig, [`a1 ${MAC1} ControlPlane`, `a2 ${MAC2} redfish://192.0.2.2`], 1],
    ["BareMetalHosts", bmh, [`a1 S1 ${MAC1}`], 2],
  ])("from %s gives its servers, and names what it skips (%#)", async (tool, data, expected, skipped) => {
    expect(await hosts(data)).toEqual(expected);
    const inventory = await read(data);
    expect(inventory.reading.format).toContain(tool);
    expect(inventory.reading.skipped).toHaveLength(skipped);
    expect(JSON.stringify(inventory)).not.toMatch(/hunter2|DISK7|BOARD7|:ff"/);
  });

  test("that is one page of several says so", async () => {
    const { reading } = await read({
      next: "https://netbox.example.test/?offset=50",
      results: [netbox("a1", "Server")],
    });
    expect(reading.isPartial).toBe(true);
  });
});

describe("Ansible", () => {
  const ini = `# The lab
a1 serial=S1 note="a # b" # serial=S9
localhost ansible_connection=local
[blades]
b[08:10:2]:2222 rack='Rack 2'
[gpu]
a1
[workers:children]
blades
[workers:vars]
role = worker
rack=r1
[all:vars]
role=infra
ansible_password=hunter2
`;
  const yaml = `all:
  vars: { role: infra, ansible_password: !vault "x" }
  hosts: { a1: { serial: S1 }, localhost: }
  children:
    workers:
      vars: { role: worker, rack: r1 }
      children: { blades: { hosts: { "b[08:10:2]": { rack: Rack 2 } } } }
    gpu: { hosts: { a1: } }
`;
  const listed = {
    _meta: { hostvars: { a1: { serial: "S1", role: "infra" }, b08: { rack: "Rack 2" }, b10: { rack: "Rack 2" } } },
    all: { children: ["ungrouped", "workers"] },
    workers: { hosts: ["b08", "b10"], vars: { role: "worker" } },
  };
  test.each([ini, yaml, listed])("gives each host once, with the nearest variables (%#)", async (data) => {
    expect(await hosts(data)).toEqual(["a1 S1 Infra", "b08 Worker Rack-2", "b10 Worker Rack-2"]);
  });

  test.each([
    ['[a]\nw1 serial="{{ lookup }}"\n', "is a template"],
    ["all:\n  hosts:\n    w1: { serial: !vault x }\n", "is encrypted"],
    ["[a]\nw1 password='hunter2\n", "line 2 must be"],
    ["[a]\nw[0:99999999999]\n", "more than 100000 entries"],
    ["[a:children]\nb\n[b:children]\na\n[b]\nw1\n", "among its own children"],
    ["all:\n  hosts:\n    w1:\n      password: *hunter2\n", "line 4"],
    ["all:\n  hosts:\n    w1:\n      password: !hunter2\n", "line 4"],
  ])("%j is refused, and shows no password", async (text, cause) => {
    const message = await refusal(text);
    expect(message).toContain(cause);
    expect(message).not.toContain("hunter2");
  });
});

describe("a workbook", () => {
  function workbook(sheets, bookType = "xlsx", change = (sheets) => sheets) {
    const book = utils.book_new();
    for (const [name, rows] of Object.entries(sheets)) utils.book_append_sheet(book, utils.aoa_to_sheet(rows), name);
    change(book.Sheets);
    return write(book, { type: "buffer", bookType, compression: true });
  }
  const header = ["Hostname", "Serial"];

  test.each(["xlsx", "xls", "ods"])(
    "in %s is read from the sheet with a header, as its formats show it",
    async (type) => {
      const servers = [
        ["Delivery"],
        [],
        [...header, "Rack"],
        ["a1", { t: "n", v: 4711, z: "00000000" }, "r1"],
        ["a2", 310235761234],
      ];
      const merge = (sheets) => (sheets.Servers["!merges"] = [utils.decode_range("C4:C5")]);
      const data = workbook({ Notes: [["Thank you"]], Servers: servers }, type, merge);
      expect(await hosts(data)).toEqual(["a1 00004711 r1", "a2 310235761234 r1"]);
      expect((await read(data)).reading.skipped).toEqual(['the sheet "Notes"']);
    },
  );

  test("with hosts on two sheets needs --sheet", async () => {
    const data = workbook({ One: [header, ["a1", "S1"]], Two: [header, ["a2", "S2"]] });
    expect(await refusal(data)).toMatch(/"One", "Two".*--sheet/);
    expect(await hosts(data, { sheets: ["two"] })).toEqual(["a2 S2"]);
    expect(await hosts(data, { sheets: ["One", "Two"] })).toEqual(["a1 S1", "a2 S2"]);
    expect(await refusal(data, { sheets: ["Three"] })).toContain('no sheet "Three", only "One", "Two"');
  });

  test("is refused for a failed formula, a number that lost digits, or a missing end", async () => {
    const data = workbook({ S: [header, ["a1", { t: "e", v: 0x17 }], ["a2", 12345678901234560]] });
    expect(await refusal(data)).toMatch(/row 2: .*error value.*\n.*row 3: .*a spreadsheet rewrote/);
    expect(await refusal(data.subarray(0, data.length / 2))).toContain("cut off");
  });
});

describe("a sheet or a list", () => {
  test.each([
    ["windows-1252 padding", Buffer.from("name;serial;Raum\r\na1\u00a0;\u00a0S1;Süd\r\n", "latin1"), ["a1 S1"]],
    ["UTF-16 YAML", Buffer.from("\uFEFFhosts:\r\n  - { name: a1, serial: S1 }\r\n", "utf16le"), ["a1 S1"]],
    ["the parts' serials", `Host,Serial (Disk 1),Disk Serial,Serial,MAC (BMC)\na1,D1,D2,S1,${BMC_MAC}\n`, ["a1 S1"]],
    ["a group above its headings", `,Server,iDRAC,\nHost,Serial,User,MAC\na1,S1,root,${BMC_MAC}\n`, ["a1 S1"]],
    ["a title that mentions disks", ",Servers with SSDs\nPos,Host,Serial\n1,a1,S1\n", ["a1 S1"]],
    ["a TPM's ID in capitals", `name,TPM ID\na1,SHA256:${"AB:".repeat(31)}AB\n`, [`a1 ${"ab".repeat(32)}`]],
    ["a second table", "name,serial\na1,S1\n\nRack,Serial,Host\nr2,S2,a2\n", ["a1 S1", "a2 S2 r2"]],
    ["a title that looks like YAML", "Order: 4711\nname,serial\na1,S1\n", ["a1 S1"]],
    ["masters and workers", "masters: [{ name: a1 }]\nworkers: [{ name: a2 }]\n", ["a1", "a2"]],
    ["a list of any name", "site: { blades: [{ name: a1 }], disks: [{ name: sda, serial: D1 }] }\n", ["a1"]],
    [
      "blades with one serial",
      `name,serial,uuid\na1,S1,${UUID}\na2,S1,${UUID.replace("21", "22")}\n`,
      [`a1 S1 ${UUID}`, `a2 S1 ${UUID.replace("21", "22")}`],
    ],
  ])("with %s is read", async (_, data, expected) => expect(await hosts(data)).toEqual(expected));

  test.each([
    ["name,serial\n#N/A,S1\na2,#REF!\n", /row 2: .*error value.*\n.*row 3: .*error value/],
    [`name,serial,uuid\na1,S1,${UUID}\na2,S1,\n`, /row 3: serial "S1" is also in row 2/],
    [`name,uuid\na1,${UUID}\na2,703c1f5b-aa22-0d4e-8d11-7c9e0f6a4b21\n`, /row 3: uuid .* is also in row 2/],
    ["name,serial,serial\na1,S1,S2\n", /"serial" and "serial \(2\)" both give the serial.*--column/],
    ["hosts: [{ name: a1 }]\nspares: [{ name: a2, serial: S2 }]\n", /"hosts", "spares".*--sheet/],
    ["name,bmc\na1,redfish://root:hunter2@192.0.2.1\n", /row 2: bmc /],
    ["name,bmc,bmcCredentials\na1,192.0.2.1,root:hunter2\n", /row 2: bmcCredentials must be the name of a Secret/],
    ["name,bmc\na1,192.0.2.1\na2,redfish://192.0.2.1\n", /row 3: bmc .* is also in row 2/],
    [`name,tpm\na1,${"a".repeat(64)}\na2,${"A".repeat(64)}\n`, /row 3: tpm .* is also in row 2/],
    ["name,tpm\na1,2.0\n", /is not a TPM's ID/],
    ["name,addresses\na1,192.0.2.1; 2001:db8::1\na2,2001:DB8:0::1\n", /row 3: address "2001:db8::1" is also in row 2/],
    ["name,addresses\na1,192.0.2.1/24\n", /is not an IP address/],
    ["name,password,role\na1,x,hunter2,Worker\n", /more cells than the header/],
  ])("%j is refused", async (text, cause) => {
    const message = await refusal(text);
    expect(message).toMatch(cause);
    expect(message).not.toContain("hunter2");
  });

  test("gives addresses only under that very heading, and never from another tool", async () => {
    const addresses = async (text) => (await read(text)).entries[0].host.spec.addresses;
    expect(await addresses("name,addresses\na1,192.0.2.1 2001:DB8::1\n")).toEqual(["192.0.2.1", "2001:db8::1"]);
    expect(await addresses("name,IP Address\na1,192.0.2.1\n")).toBeUndefined();
    expect(await addresses("[all]\na1 addresses=192.0.2.1\n")).toBeUndefined();
  });

  test("--column names a heading or a path, or leaves a column out", async () => {
    const columns = { name: "asset id", serial: "Name", role: "" };
    expect(await hosts("Asset ID,Name,Role\na1,S1,Web\n", { columns })).toEqual(["a1 S1"]);
    const nested = { data: { rows: [{ id: { host: "a1" }, nics: [{ mac: MAC1 }, { mac: MAC2 }] }] } };
    expect(await hosts(nested, { columns: { name: "id.host", mac: "nics.1.mac" } })).toEqual([`a1 ${MAC2}`]);
    expect(await refusal("name,tag\na1,S1\n", { columns: { serial: "tga" } })).toMatch(
      /nothing under "tga".*it has tag/,
    );
  });
});
