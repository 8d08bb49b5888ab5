import { expect, test } from "vitest";
import { yamlDocuments } from "../../src/text/yaml.ts";

test.each([
  ["a:\n  b: '{\n  \"c\": 1\n}'\nd: e\n", { a: { b: '{ "c": 1 }' }, d: "e" }],
  ['a: "b\r\nc\\\r\nd"\r\n', { a: "b cd" }],
  ["a:\n  b: [\nc,\n\td\n]\ne: {\nf: g\n}\n", { a: { b: ["c", "d"] }, e: { f: "g" } }],
])("quoted text and brackets go on at any indentation, as in Go: %j", (text, document) => {
  expect(yamlDocuments(text, "a.yaml")).toEqual([document]);
});

test.each(["a: 'b\nc: d\n", "a: [b\nc: d\n", `a: 'b\n${"c: d\n".repeat(50_000)}`])(
  "a quote or bracket that is never closed is refused (%#)",
  (text) => expect(() => yamlDocuments(text, "a.yaml")).toThrow(/a.yaml is not valid.*line \d+/),
);
