import { cp } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { REQUESTS } from "../../lab/cluster/paths.ts";
import type { Rollcall } from "../../lab/cluster/rollcall.ts";
import type { HostOptions, LabHost } from "../../lab/hosts/rollcall-host.ts";
import { LabTpm, type TpmOptions, TpmVendor } from "../../lab/hosts/tpm.ts";
import { eventually } from "../../lab/support/eventually.ts";

/** The cluster that the TPM tests share, and the steps that several of them take. */
export class TpmSite {
  lab!: Rollcall;
  #vendor: Promise<TpmVendor> | undefined;

  vendor(): Promise<TpmVendor> {
    return (this.#vendor ??= TpmVendor.create(this.lab.cluster.dir));
  }

  async tpm(options?: TpmOptions): Promise<LabTpm> {
    const tpm = await LabTpm.start(this.lab.cluster.dir, options);
    this.lab.onStop(() => tpm.stop());
    return tpm;
  }

  /** A host that is listed by its serial, unless `spec` says otherwise. */
  async listed(hostname: string, options?: TpmOptions, spec?: object) {
    const [host, tpm] = await Promise.all([this.lab.listedHost({ hostname }, spec), this.tpm(options)]);
    await tpm.plugInto(host.root);
    return { host, tpm };
  }

  async joined(hostname: string, options?: TpmOptions, spec?: object) {
    const { host, tpm } = await this.listed(hostname, options, spec);
    await host.join();
    await this.lab.phase(hostname, "Joined");
    await this.lab.settledMachine(hostname);
    return { host, tpm, id: await tpm.id() };
  }

  /** Another machine that says it has this one's name, serial and UUID. It has no disk of this one's, and no TPM. */
  lookalike(host: LabHost, hostname: string, changes?: Partial<HostOptions>): Promise<LabHost> {
    return this.lab.host({ hostname, serial: host.serial, uuid: host.uuid, ...changes });
  }

  async copyDisk(from: LabHost, to: LabHost): Promise<void> {
    await cp(join(from.root, "var/lib/rollcall"), join(to.root, "var/lib/rollcall"), { recursive: true });
  }

  async status(name: string) {
    return (await this.lab.hostObject(name))?.status ?? {};
  }

  async admits(host: LabHost): Promise<string> {
    const { exitCode, stderr } = await host.register();
    expect(exitCode, stderr).toBe(0);
    return stderr;
  }

  async refusal(host: LabHost): Promise<string | undefined> {
    return (await host.register()).reason;
  }

  /** What the controller does after ten minutes, to the requests of agents that have stopped. */
  async forgetRequests(name: string): Promise<void> {
    for (const { metadata, status } of await this.lab.admin.list(REQUESTS)) {
      if (status?.nodeName === name) await this.lab.admin.request("DELETE", `${REQUESTS}/${metadata.name}`);
    }
  }

  /** Changes the policy until the end of the test. */
  async configure(spec: object): Promise<void> {
    await this.lab.configure(spec);
    onTestFinished(async () => {
      await this.lab.configure(Object.fromEntries(Object.keys(spec).map((field) => [field, null])));
    });
  }

  async cli(...args: string[]): Promise<string> {
    const { exitCode, stdout, stderr } = await this.lab.cli(...args);
    expect(exitCode, stdout + stderr).toBe(0);
    return stdout;
  }

  pinned(name: string, id: string): Promise<void> {
    return eventually(async () => expect((await this.status(name)).tpm).toBe(id), { timeoutMs: 30_000 });
  }
}
