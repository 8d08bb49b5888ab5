import { BMC_REASONS, type BmcReason } from "../../api/bmc-reasons.ts";
import { InputError } from "../../api/input-error.ts";
import { discoveredRows, type Discovery } from "../../inventory/discovered.ts";
import { writeCsv } from "../../inventory/export.ts";
import { authorityOf } from "../../net/bmc-address.ts";
import { BmcError } from "../../redfish/bmc-error.ts";
import { routeVia } from "../../redfish/jump.ts";
import { type Found, type Sighting, survey } from "../../redfish/survey.ts";
import { EXIT } from "../../runtime/exit.ts";
import { counted } from "../../text/lists.ts";
import { ask } from "../ui/confirm.ts";
import { printLines, remark, table, warn } from "../ui/terminal.ts";
import { type ListedBmc, loadBmcList } from "./bmc-list.ts";
import type { DiscoverOptions } from "./options.ts";
import { readPassword } from "./password.ts";
import { ProgressBar } from "./progress-bar.ts";

/** Long enough for all working BMCs to answer, so that the operator is asked about their certificates only once. */
const QUIET_MS = 2000;

/** These replace the usual remedies, which speak of a Host and a Secret that do not exist yet. */
const REMEDIES: Partial<Record<BmcReason, string>> = {
  LoginRefused: "check both the user name and the password before you try again, or the BMC may lock the account",
  CertificateChanged: "if the BMC's own console shows the new fingerprint, put it in the file's bmcFingerprint column",
  SystemNotFound: "leave the path out of the address",
  WrongHardware: "correct the file's address, or empty its serial and uuid",
  HardwareUnknown: "list this host by hand, with its MAC address or a join secret",
};

export async function discover(addresses: readonly string[], options: DiscoverOptions): Promise<void> {
  const { from, username, passwordStdin, yes, jump } = options;
  // Basic authentication ends the name at a colon. The name is not repeated here, since a password may follow that.
  if (!/^[^:\p{C}]+$/u.test(username)) throw new InputError("--username must be a name alone, with no colon in it");
  if (from === "-" && passwordStdin) throw new InputError("standard input cannot hold both the list and the password");
  const bmcs = await loadBmcList(addresses, options);
  const credentials = { username, password: await readPassword(username, passwordStdin) };

  const results = new Map<ListedBmc, Found | BmcError>();
  const bar = new ProgressBar(bmcs.length, "BMCs");
  function onResult(bmc: ListedBmc, result: Found | BmcError): void {
    results.set(bmc, result);
    bar.advance();
  }
  async function trust(sightings: readonly Sighting<ListedBmc>[]): Promise<void> {
    bar.hide();
    remark(...table(sightings.map(({ bmc, pin }) => [authorityOf(bmc.address), `presents ${pin}`])));
    const question = `Trust ${counted(sightings.length, "certificate")}, and send the password?`;
    if (!yes && !(await ask(question))) throw new Error("cancelled: those BMCs were not sent the password");
    bar.show();
  }
  bar.show();
  const quietMs = yes ? 0 : QUIET_MS;
  await survey(bmcs, { route: routeVia(jump), credentials, trust, quietMs, onResult }).finally(() => bar.hide());
  report(bmcs, results);
}

function report(bmcs: readonly ListedBmc[], results: ReadonlyMap<ListedBmc, Found | BmcError>): void {
  const discoveries: Discovery[] = [];
  for (const bmc of bmcs) {
    const result = results.get(bmc);
    if (result instanceof BmcError) {
      const remedy = REMEDIES[result.reason] ?? BMC_REASONS[result.reason].remedy;
      remark(`error: ${authorityOf(bmc.address)}: ${result.message}; ${remedy}`);
      process.exitCode = EXIT.failed;
    } else if (result !== undefined) discoveries.push({ ...bmc, ...result });
  }
  const { rows, warnings } = discoveredRows(discoveries);
  if (rows.length > 0) printLines(writeCsv(rows).trimEnd().split("\n"));
  warn(warnings);
}
