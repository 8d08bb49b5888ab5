import { stringify, type Tags } from "yaml";

// Go also takes 0O17, 0X1F and 1_0e3 for numbers, and a serial can look like any of them.
const GO_NUMBERS: Tags = [{ tag: "!number", default: true, test: /^[-+.]*\d[-+.\w]*$/, resolve: String }];

/** Kubernetes reads YAML 1.1, where an unquoted "no" or "0123" is not text. */
export function yamlText(data: unknown): string {
  return stringify(data, { version: "1.1", compat: GO_NUMBERS, lineWidth: 0, aliasDuplicateObjects: false });
}
