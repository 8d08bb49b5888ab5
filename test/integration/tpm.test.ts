/** Hosts with swtpm, through the built agent, controller and CLI. The parts are in tpm/, and share one cluster. */
import { afterAll, beforeAll, describe } from "vitest";
import { startRollcall } from "../lab/cluster/rollcall.ts";
import { TPM_PROGRAMS } from "../lab/hosts/tpm.ts";
import { lacks } from "../lab/support/requirements.ts";
import { chipTests } from "./tpm/chips.ts";
import { pinningTests } from "./tpm/pinning.ts";
import { policyTests } from "./tpm/policy.ts";
import { protocolTests } from "./tpm/protocol.ts";
import { returnTests } from "./tpm/returning.ts";
import { TpmSite } from "./tpm/site.ts";
import { slowTests } from "./tpm/slow.ts";

describe.skipIf(lacks(...TPM_PROGRAMS))("with swtpm", () => {
  const site = new TpmSite();
  beforeAll(async () => void (site.lab = await startRollcall()));
  afterAll(() => site.lab?.stop());

  // The agent gives a TPM 30 seconds, and the other tests run meanwhile.
  const afterThirtySeconds = slowTests(site);
  describe("pinning", () => pinningTests(site));
  describe("a TPM", () => chipTests(site));
  describe("the challenge", () => protocolTests(site));
  describe("a reimaged host", () => returnTests(site));
  describe("a slow TPM", afterThirtySeconds);
  describe("the policy", () => policyTests(site));
});
