/** Kubernetes' label selectors, for objects that come out of a summary and so cannot be selected by the API server. */

type Labels = Readonly<Record<string, string>>;

const REQUIREMENT = /^(!?)\s*([^\s!=<>(),]+)\s*(?:(==?|!=|[<>])\s*(\S*)|\s(in|notin)\s*\((.*)\))?$/s;

/** The selector must be one that the API server has accepted. */
export function selecting(selector = ""): (labels?: Labels) => boolean {
  const tests = (selector.match(/(?:\([^)]*\)|[^,])+/g) ?? []).filter((text) => text.trim()).map(requirement);
  return (labels = {}) => tests.every((test) => test(labels));
}

function requirement(text: string): (labels: Labels) => boolean {
  const [, not, key, comparison, single = "", membership, list] = REQUIREMENT.exec(text.trim()) ?? [];
  if (key === undefined) throw new Error(`cannot read "${text}" in the label selector`);
  const values = list?.split(",").map((value) => value.trim()) ?? [single];
  return (labels) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const number = /^\d+$/.test(value ?? "") ? Number(value) : NaN;
    switch (comparison ?? membership) {
      case undefined:
        return (value === undefined) === (not === "!");
      case "<":
        return number < Number(single);
      case ">":
        return number > Number(single);
      case "!=":
      case "notin":
        return value === undefined || !values.includes(value);
      default:
        return value !== undefined && values.includes(value);
    }
  };
}
