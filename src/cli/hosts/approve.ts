import { type Command, InvalidArgumentError } from "commander";
import { InputError } from "../../api/input-error.ts";
import { type Found, lookUp } from "../../diagnosis/read/host-lookup.ts";
import { acceptsName } from "../../fleet/fleet.ts";
import { planApproval, undoBlockFirst } from "../../host/decisions.ts";
import { disagreements, expectedMatch } from "../../host/match.ts";
import { type Asking, describeAsking } from "../../registration/admission/claimants.ts";
import { clusterOf, command, whoAmI } from "../ui/command.ts";
import { print } from "../ui/terminal.ts";
import { recordDecision } from "./host-decision.ts";

interface ApproveOptions {
  readonly fingerprint?: string;
  readonly keepNode?: boolean;
}

export function approveCommand(): Command {
  return command("approve <name>", "Let in the one host that asks for a name, or accept its new hardware", [
    "rollcall approve w07",
    "rollcall approve w07 --fingerprint SHA256:Zm9yIGV4YW1wbGUgb25seSwgbm90IGEgcmVhbCBrZXk",
    "rollcall approve w07 --keep-node",
  ])
    .option("--fingerprint <key>", "the key to let in, as the host's login banner shows it", fingerprint)
    .option("--keep-node", "the host lost only its key: give it its Node and Machine as they are")
    .action(run);
}

function fingerprint(text: string): string {
  const digest = /^(?:SHA256:)?([A-Za-z0-9+/]{43})=?$/i.exec(text.trim())?.[1];
  if (digest === undefined) throw new InvalidArgumentError('Expected "SHA256:" and 43 base64 characters.');
  return `SHA256:${digest}`;
}

async function run(typed: string, options: ApproveOptions, running: Command): Promise<void> {
  const kube = clusterOf(running);
  const [found, by] = await Promise.all([lookUp(kube, typed), whoAmI(kube)]);
  const { name, host } = found;
  const applicant = chooseApplicant(found, options.fingerprint);
  const keyFingerprint = applicant?.keyFingerprint ?? options.fingerprint;
  if (keyFingerprint === undefined) {
    if (host?.spec?.blocked) throw new Error(undoBlockFirst(name));
    if (host?.status?.keyFingerprint !== undefined)
      return print(`${name} is already admitted, and nobody else is asking.`);
    throw new InputError(
      `no host is asking for ${name}: see "rollcall hosts", or pass --fingerprint to approve a key ahead`,
    );
  }

  const keepNode = options.keepNode ?? false;
  const decision = planApproval({
    name,
    host,
    keyFingerprint,
    applicant,
    hasNode: found.node !== undefined,
    keepNode,
    by,
  });
  if (!decision.ok) throw new Error(decision.problem);
  await recordDecision(kube, found, decision.spec);

  print(`Approved ${applicant === undefined ? `${name}, key ${keyFingerprint}` : describeAsking(applicant)}.`);
  const unlike = host && applicant ? disagreements(expectedMatch(host), applicant) : [];
  if (unlike.length > 0) print(`Its ${unlike.join(" and ")} is not the one in the inventory: update that.`);
  print(`Follow it with: rollcall wait ${name}`);
}

function chooseApplicant({ name, host, asking }: Found, wanted: string | undefined): Asking | undefined {
  const named = asking.filter(
    (one) => acceptsName(name, one.nodeName) && (wanted ?? one.keyFingerprint) === one.keyFingerprint,
  );
  const candidates = named.filter(({ refusal }) => host?.spec?.blocked || refusal?.reason !== "Blocked");
  if (candidates.length > 1) {
    const summary = `${candidates.length} hosts ask for ${name}: compare with its console, and pass --fingerprint`;
    throw new InputError(summary, candidates.map(describeAsking));
  }
  const [chosen = named[0]] = candidates;
  const { reason, message } = chosen?.refusal ?? {};
  if (reason === "InvalidName" || (reason === "Blocked" && !host?.spec?.blocked))
    throw new Error(`cannot approve ${name}: ${message}`);
  return chosen;
}
