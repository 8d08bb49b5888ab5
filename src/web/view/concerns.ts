/** What needs a person now, most urgent first. It only ranks what the rows, the pools and `doctor` have found. */
import { isReason, REASONS } from "../../api/reasons.ts";
import { counted } from "../../text/lists.ts";
import type { CheckView, Concern, PoolView, Row, Trouble } from "./model.ts";
import { TROUBLES } from "./rows.ts";

const HOSTS_NAMED = 6;

interface Wording extends Pick<Concern, "severity" | "screen"> {
  /** After "1 host", and after "2 hosts". */
  readonly says: readonly [string, string];
  /** In place of the meaning of each row's reason. */
  readonly detail?: string;
}

/** A host that only asks is in no trouble itself, but waits for an answer. */
type Topic = Trouble | "Rival" | "Unlisted";

const WORDINGS: Readonly<Record<Topic, Wording>> = {
  Contested: { severity: "danger", screen: "asking", says: ["has a contested identity", "have contested identities"] },
  CutOffTrying: {
    severity: "danger",
    screen: "asking",
    says: ["is cut off and still tries to join", "are cut off and still try to join"],
    detail: "It is still running with its old key. Power it off, or wipe it.",
  },
  NodeDown: {
    severity: "warning",
    screen: "racks",
    says: ["has a Node that is not Ready", "have Nodes that are not Ready"],
    detail: "",
  },
  Refused: { severity: "warning", screen: "racks", says: ["is listed but refused", "are listed but refused"] },
  HeldUp: { severity: "warning", screen: "racks", says: ["is held up", "are held up"] },
  CertificateEnding: {
    severity: "warning",
    screen: "racks",
    says: ["has a certificate near its end", "have certificates near their end"],
    detail: "Kubelet should have renewed by now.",
  },
  Quiet: {
    severity: "warning",
    screen: "racks",
    says: ["has a quiet agent", "have quiet agents"],
    detail: "An agent checks in every day.",
  },
  Rival: {
    severity: "info",
    screen: "asking",
    says: ["has another asking for its name", "have others asking for their names"],
  },
  Unlisted: {
    severity: "info",
    screen: "asking",
    says: ["is unlisted and asks to join", "are unlisted and ask to join"],
  },
};

/** The rows say the same as these checks, host by host and sooner. */
const CHECKS_IN_ROWS = ["hosts", "certificates", "agents"];

export function concernsOf(rows: readonly Row[], pools: readonly PoolView[], checks: readonly CheckView[]): Concern[] {
  const notable = rows.filter((row) => topicOf(row) !== undefined);
  const hosts = (topics: readonly Topic[]) => topics.flatMap((topic) => ofHosts(topic, notable));
  const others = checks.filter(({ name, state }) => !CHECKS_IN_ROWS.includes(name) && ["warn", "fail"].includes(state));
  const all = [...hosts(TROUBLES), ...pools.flatMap(ofPool), ...others.map(ofCheck), ...hosts(["Rival", "Unlisted"])];
  return ["danger", "warning", "info"].flatMap((level) => all.filter(({ severity }) => severity === level));
}

function topicOf({ trouble, state, askingKey }: Row): Topic | undefined {
  if (trouble !== undefined) return trouble;
  if (state === "Unlisted") return "Unlisted";
  return askingKey !== undefined && state !== "Blocked" ? "Rival" : undefined;
}

function ofHosts(topic: Topic, rows: readonly Row[]): Concern[] {
  const { says, detail, ...rest } = WORDINGS[topic];
  const byReason = new Map<string | undefined, string[]>();
  for (const row of rows.filter((each) => topicOf(each) === topic)) {
    const reason = detail === undefined ? row.reason : undefined;
    if (!byReason.get(reason)?.push(row.name)) byReason.set(reason, [row.name]);
  }
  return [...byReason].map(([reason, names]) => ({
    ...rest,
    title: `${counted(names.length, "host")} ${says[names.length === 1 ? 0 : 1]}`,
    detail: detail ?? (isReason(reason) ? REASONS[reason].meaning : ""),
    reason,
    hosts: names.slice(0, HOSTS_NAMED),
    count: names.length,
  }));
}

function ofCheck({ name, state, message, problems: [first], count }: CheckView): Concern {
  return {
    severity: state === "fail" ? "danger" : "warning",
    title: `The check "${name}" ${state === "fail" ? "fails" : "warns"}`,
    detail: `${first}${count > 1 ? `, and ${count - 1} more` : ""} → ${message}`,
    hosts: [],
    count: 0,
  };
}

function ofPool({ name, isReady, isPaused, problems: [problem], roles }: PoolView): Concern[] {
  if (isReady !== false || problem === undefined) return [];
  const members = roles.flatMap(({ groups }) => groups.flatMap((group) => group.members));
  const down = members.filter(({ downSince }) => downSince !== undefined).map(({ host }) => host);
  return [
    {
      severity: isPaused || down.length > 0 ? "danger" : "warning",
      title: `The pool ${name} is not ready`,
      detail: problem.message,
      reason: problem.reason,
      screen: "pools",
      hosts: down.slice(0, HOSTS_NAMED),
      count: down.length,
    },
  ];
}
