import { expect, test } from "vitest";
import { REQUESTS } from "../../lab/cluster/paths.ts";
import { TpmVendor, unplugTpm } from "../../lab/hosts/tpm.ts";
import type { TpmSite } from "./site.ts";

export function policyTests(site: TpmSite) {
  test("Require lets nothing pass without a proof: no check-in, adoption or approval", async () => {
    const { lab } = site;
    const [joined, running] = await Promise.all([lab.joinedHost({ hostname: "q1" }), lab.host({ hostname: "q2" })]);
    await site.configure({ tpm: "Require" });
    expect(await site.refusal(joined)).toBe("TPMRequired");
    expect((await lab.cli("approve", "q1")).stderr).toMatch(/cannot approve q1: .*requires a TPM/);
    expect(await site.refusal(running)).toBe("TPMRequired");
    await lab.list("q2", { approval: { keyFingerprint: await running.fingerprint(), by: "an operator" } });
    expect(await site.refusal(running)).toBe("TPMRequired");

    for (const host of [joined, running]) {
      await (await site.tpm()).plugInto(host.root);
      await site.admits(host);
    }
  });

  test("tpmRoots accepts only the keys that it certifies, and a certificate alone admits nobody", async () => {
    const [vendor, rival] = await Promise.all([site.vendor(), TpmVendor.create(site.lab.cluster.dir)]);
    const [ours, foreign, bare] = await Promise.all([
      site.listed("q3", { vendor }),
      site.listed("q4", { vendor: rival }),
      site.listed("q5"),
    ]);
    const pemOf = async (maker: TpmVendor) => Object.values(await maker.authorities()).join("");
    await site.configure({ tpm: "Require", tpmRoots: await pemOf(vendor) });
    const stranger = await site.lab.host({ hostname: "q6" });
    await ours.tpm.plugInto(stranger.root);
    expect(await site.refusal(stranger)).toBe("NotListed");
    // The certificate outlasts the stored key.
    await ours.tpm.tool("clear", "-c", "p");
    await site.admits(ours.host);
    expect(await site.refusal(bare.host)).toBe("TPMUntrusted");

    const waiting = foreign.host.agent("once");
    await waiting.waitForOutput(/^Refused \(TPMUntrusted\).*CN=swtpm-localca/m);
    await site.lab.configure({ tpmRoots: (await rival.authorities()).intermediate });
    expect((await site.lab.cli("doctor")).stdout).toContain("certificate 1 in tpmRoots does not chain");
    await site.lab.configure({ tpmRoots: (await pemOf(vendor)) + (await pemOf(rival)) });
    expect((await waiting.exited).exitCode).toBe(0);
  });

  test("Ignore challenges nobody, keeps a pin without checking it, and agrees with no listed TPM", async () => {
    const [{ host, id }, tpm] = await Promise.all([site.joined("q7"), site.tpm()]);
    await site.configure({ tpm: "Ignore" });
    await unplugTpm(host.root);
    await site.admits(host);
    expect((await site.status("q7")).tpm).toBe(id);

    const listed = await site.lab.listedHost({ hostname: "q8" }, { match: { tpm: await tpm.id() } });
    await tpm.plugInto(listed.root);
    expect(await site.refusal(listed)).toBe("NotListed");
    const filed = (await site.lab.admin.list(REQUESTS)).filter(({ status }) => status?.nodeName === "q8");
    expect(filed.map(({ status }) => [status.challenge, status.tpm])).toEqual([[undefined, undefined]]);
  });
}
