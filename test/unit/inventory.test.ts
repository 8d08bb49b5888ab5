import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { InputError } from "../../src/api/input-error.ts";
import { backupText, objectList } from "../../src/inventory/export.ts";
import { neverAdmitted, readInventory } from "../../src/inventory/inventory.ts";
import { printable } from "../../src/runtime/text.ts";
import { yamlText } from "../../src/text/yaml.ts";
import { anyHosts, essenceOf } from "../lab/hosts/any-host.ts";

const read = (text: string | Buffer, file = "hosts.csv") => readInventory(Buffer.from(text), file);
const hostsOf = async (text: string | Buffer, file?: string) =>
  (await read(text, file)).entries.map(({ host }) => host);

async function refusal(text: string | Buffer, file?: string): Promise<string[]> {
  try {
    await read(text, file);
  } catch (error) {
    if (error instanceof InputError) return [error.message, ...error.problems];
    throw error;
  }
  throw new Error("the file was accepted");
}

const CLEAN = `name,serial,mac,role,rack,labels,taints
w01,00123,52:54:00:0b:cd:01,Worker,7,"a=b,c=",
i01,12E4,,ControlPlane,r2,,"k=v:NoSchedule,j:NoExecute"
`;

test("each column becomes its field, and serials stay text", async () => {
  const [w01, i01] = await hostsOf(CLEAN);
  expect(w01?.metadata).toMatchObject({ name: "w01", labels: { "rollcall.internal/rack": "7" } });
  expect(w01?.spec).toEqual({
    match: { serial: "00123", mac: "52:54:00:0b:cd:01" },
    role: "Worker",
    nodeLabels: { a: "b", c: "" },
  });
  expect(i01?.spec).toEqual({
    match: { serial: "12E4" },
    role: "ControlPlane",
    taints: [
      { key: "k", value: "v", effect: "NoSchedule" },
      { key: "j", effect: "NoExecute" },
    ],
  });
});

describe("the same Hosts come from", async () => {
  const vendor = `Delivery 4711;;;\r\n;;;\r
Pos;Host Name;Service Tag;MAC Address (NIC 1);MAC (iDRAC);ROLE;Rack No.;Node Labels;Taints;;\r
1; W01 ;="00123";5254.000B.CD01;52:54:00:ff:ff:01;worker;7;"a = b; c=";;;\r\n;;;;;;;;\r
2;i01.;'12e4;;;master;r2;;k=v:noschedule j:NoExecute\r\n\r\n`;
  const tabs = parse(CLEAN).map((record) => record.join("\t"));
  const flat = `hosts:
  - { name: w01, Serial Number: 00123, mac: 52-54-0-b-cd-1, role: worker, rack: 7, labels: { a: b, c: } }
  - name: i01
    serial: 12E4
    role: control-plane
    rack: r2
    taints: [k=v:NoSchedule, { key: j, effect: NoExecute }]
`;
  test.each([
    ["a vendor's sheet", vendor, "hosts.csv"],
    ["a separator hint and old Mac line ends", `sep=,\n${CLEAN}`.replaceAll("\n", "\r"), "hosts.csv"],
    ["a spreadsheet's Unicode text", Buffer.from(`\uFEFF${tabs.join("\r\n")}`, "utf16le"), "hosts.txt"],
    [
      "two files joined, with a comment",
      `\uFEFF${CLEAN.replace("\ni01", `\n# rack 2\n${CLEAN.split("\n")[0]}\ni01`)}`,
      "-",
    ],
    ["YAML rows", flat, "hosts.yaml"],
    ["a List on standard input", yamlText(objectList(await hostsOf(CLEAN))), "-"],
    ["a JSON List", JSON.stringify(objectList(await hostsOf(CLEAN))), "hosts.json"],
    ["one document for each Host", `${(await hostsOf(CLEAN)).map(yamlText).join("---\n")}---\n`, "hosts.yml"],
  ])("%s", async (_, text, file) => expect(await hostsOf(text, file)).toEqual(await hostsOf(CLEAN)));

  test("a file whose other columns are named as ignored", async () => {
    expect((await read(vendor)).reading.ignored).toEqual(["Pos", "MAC (iDRAC)"]);
  });
});

test("every problem is reported at once, by the spreadsheet's row", async () => {
  const text = `Title

name,serial,uuid,mac,role,labels,taints
w01,A1,,52:54:00:ab:cd:01
W01,a1,,5254.00ab.cd01
w_3,To Be Filled By O.E.M.,03000200-0400-0500-0006-000700080009
default,1.23457E+11,,52:54:00
,B2,,,Chef
w07,C3,,,,-a=b,k:Never
w08,D4,,,,a=b,c=d:NoSchedule,e=f
Total,5
`;
  expect((await refusal(text)).slice(1)).toEqual(
    [
      'row 5: name "w01" is also in row 4',
      'row 5: serial "A1" is also in row 4',
      'row 5: mac "52:54:00:ab:cd:01" is also in row 4',
      'row 6: name "w_3" is not a DNS name',
      'row 6: serial "To Be Filled By O.E.M." is a placeholder',
      'row 6: uuid "03000200-0400-0500-0006-000700080009" is a placeholder',
      'row 7: name "default" is reserved',
      'row 7: serial "1.23457E+11" is a number that a spreadsheet rewrote',
      'row 7: mac "52:54:00" is not one MAC address',
      "row 8: has no name",
      'row 8: role "Chef" is not one of',
      'row 9: labels "-a" must be a name',
      'row 9: taints "k:Never" must be key=value:effect',
      "row 10: has more cells than the header",
      'row 11: name "Total" is a sum',
    ].map((start) => expect.stringContaining(start)),
  );
});

const HOST = "apiVersion: rollcall.internal/v1alpha1\nkind: Host\nmetadata: { name: w01 }\n";

test.each([
  ["w01,CZ1\n", "hosts.csv", "has no header"],
  ["serial,mac\nCZ1,\n", "hosts.csv", 'no "name" column in its header, row 1'],
  ["Name,Hostname\na,b\n", "hosts.csv", '"Name" and "Hostname" both give the name'],
  ['name,serial\nw01,A\nw02,"B\nw03,C\n', "hosts.csv", "row 3: a quote is never closed"],
  ['name,serial\nw01,"A\nB"\n', "hosts.csv", "holds a line break"],
  ["PK\u0003\u0004", "hosts.xlsx", "is not a workbook, or is damaged"],
  ["", "hosts.yaml", "is empty"],
  ["hosts:\n\t- name: a\n", "hosts.yaml", "line 2: tab"],
  [`${HOST}spec: { match: { serail: A } }`, "hosts.yaml", "spec.match.serail is not a field"],
  [`${HOST}spec: { blocked: maybe }`, "hosts.yaml", "damaged at blocked"],
  [HOST.replace("Host", "Node"), "hosts.yaml", "must have kind Host"],
])("%j as %s is refused: %s", async (text, file, cause) => {
  expect((await refusal(text, file)).join("\n")).toContain(cause);
});

test("25,000 hosts are read, and one more is refused", async () => {
  const rows = Array.from({ length: 25_000 }, (_, index) => `h${index}\n`).join("");
  expect(await hostsOf(`name\n${rows}`)).toHaveLength(25_000);
  expect(await refusal(`name\n${rows}last\n`)).toEqual(["hosts.csv has more than 25000 hosts: split it"]);
});

test("an entry with no proof in admitBy is pointed out", async () => {
  const { entries } = await read("name,serial,mac\na,CZ1,\nb,,52:54:00:ab:cd:01\nc,,\n");
  expect(neverAdmitted(entries, ["Secret", "Key", "Serial"])).toEqual([
    expect.stringMatching(/^row 3: b can never be admitted.*add MAC to admitBy/),
    expect.stringMatching(/^row 4: c can never be admitted.*give it a serial/),
  ]);
  expect(neverAdmitted(entries, ["Serial", "MAC"])).toHaveLength(1);
});

test("whatever Hosts a cluster holds survive a backup in any format, and no CSV cell is a formula", async () => {
  const none = { retirements: [], config: undefined, pools: [], history: [] };
  await fc.assert(
    fc.asyncProperty(anyHosts(0, 4), fc.constantFrom("csv", "yaml", "json"), async (hosts, format) => {
      const text = backupText(hosts, none, format).split("\n").map(printable).join("\n");
      if (format === "csv") for (const cell of parse(text).flat()) expect(cell).not.toMatch(/^[-=+@]/);
      expect((await hostsOf(text, "-")).map(essenceOf)).toEqual(hosts.map(essenceOf));
    }),
    { seed: 3, numRuns: 600 },
  );
});

test("a backup in CSV can be edited, and what is edited is checked", async () => {
  const hosts = [{ metadata: { name: "w01" }, spec: { match: { serial: "cz1" } } }];
  const text = backupText(hosts, { retirements: [], config: undefined, pools: [], history: [] }, "csv");
  expect((await hostsOf(text.replace("w01,cz1", "w01,cz2")))[0].spec.match).toEqual({ serial: "CZ2" });
  expect((await refusal(text.replace("w01,cz1", "w01,1.2E+11"))).join()).toContain("a spreadsheet rewrote");
});

test("a backup by release 0.1.0 may hold a placeholder, and a serial that a renamed node had", async () => {
  const text = 'name,serial,rollcallState\nold,S1,"{""blocked"":true}"\nnew,S1,\nw03,Default string,\n';
  expect((await hostsOf(text)).map(({ spec }) => spec.match.serial)).toEqual(["S1", "S1", "Default string"]);
});

test("any text is either read or refused as input", async () => {
  const pieces = [
    "name",
    "serial",
    "labels",
    "taints",
    "hosts",
    "kind",
    "Host",
    "w1",
    ...',;"\n\t:=-[]{}&*! '.split(""),
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: "max" }).map((parts) => parts.join(""));
  await fc.assert(
    fc.asyncProperty(
      texts,
      fc.constantFrom("", "name,labels,taints\n", "- name: a\n  taints: "),
      async (text, start) => {
        try {
          await read(start + text, "-");
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      },
    ),
    { seed: 3, numRuns: 1000 },
  );
});

describe("a file that was cut off in a row", async () => {
  const cut = "name,serial,role\nw01,A1,Worker\nw02,A2";
  test.each([cut, Buffer.from(`\uFEFF${cut}`, "utf16le")])("is refused", async (text) => {
    expect(await refusal(text)).toContainEqual(expect.stringMatching(/^row 3: .*cut off/));
  });

  test.each([`${cut}\n`, `${cut},`, `${cut}\n# the end`, Buffer.from(`\uFEFF${cut}\r\n`, "utf16le")])(
    "is told from a row that is only short, or only lacks its line end",
    async (text) => expect(await hostsOf(text)).toHaveLength(2),
  );
});

test("every host of a long list may take its defaults from an anchor", async () => {
  const rows = Array.from({ length: 6000 }, (_, index) => `- { <<: *first, name: h${index} }\n`).join("");
  const hosts = await hostsOf(`- &first { name: w01, role: Infra, rack: r1 }\n${rows}`, "hosts.yaml");
  expect(hosts.at(-1)).toMatchObject({ metadata: { name: "h5999" }, spec: { role: "Infra" } });
});
