/** The parts of the page that are read as the commands read them, and not from a watch. */
import { timestamp } from "../../api/objects.ts";
import { examine } from "../../diagnosis/read/doctor-checks.ts";
import { lookUp } from "../../diagnosis/read/look-up.ts";
import type { Kube } from "../../kube/client.ts";
import { parseDnsName } from "../../net/dns-name.ts";
import { askingRows, MAX_CLAIMS } from "../view/asking-rows.ts";
import { claimView } from "../view/claims.ts";
import type { Checkup, Claim, Row } from "../view/model.ts";

const PROBLEMS_SHOWN = 5;

export async function readCheckup(kube: Kube): Promise<Checkup> {
  const checks = (await examine(kube.withCachedLists())).map(({ problems, ...check }) => ({
    ...check,
    problems: problems.slice(0, PROBLEMS_SHOWN),
    count: problems.length,
  }));
  return { at: timestamp(kube.transport.serverNow()), checks };
}

export async function readClaims(kube: Kube, rows: readonly Row[], seesProofs: boolean): Promise<Claim[]> {
  // A host may ask for what is no name at all. Its row says all that is known of it.
  const names = askingRows(rows)
    .slice(0, MAX_CLAIMS)
    .flatMap(({ name }) => parseDnsName(name) ?? []);
  if (names.length === 0) return [];
  return (await lookUp(kube, names)).map((found) => claimView(found, seesProofs));
}
