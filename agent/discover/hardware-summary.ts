import { sleep } from "../../src/runtime/backoff.ts";

export interface HardwareSummary {
  readonly vendor?: string | undefined;
  readonly model?: string | undefined;
  readonly cpu?: string | undefined;
  readonly threads?: number | undefined;
  readonly memoryBytes?: number | undefined;
  readonly disks?: readonly { readonly type: string; readonly bytes: number; readonly count: number }[] | undefined;
}

const DEADLINE_MS = 3000;
const MAX_DISK_KINDS = 16;

/**
 * What the host is made of, without any serial. systeminformation runs programs that may be absent or hang, so it is
 * loaded only now, after kubelet has its certificate, and whatever it has not found by the deadline is left out.
 */
export async function summariseHardware(): Promise<HardwareSummary> {
  const finished = new AbortController();
  const deadline = sleep(DEADLINE_MS, finished.signal).then(() => undefined);
  const attempt = <T>(lookup: Promise<T>) => Promise.race([lookup.catch(() => undefined), deadline]);
  const [system, cpu, memory, disks] = await Promise.all([
    attempt<{ manufacturer?: string; model?: string }>(
      import("systeminformation/linux/system").then((si) => si.system()),
    ),
    attempt<{ manufacturer?: string; brand?: string; cores?: number }>(
      import("systeminformation/linux/cpu").then((si) => si.cpu()),
    ),
    attempt(import("systeminformation/linux/mem").then((si) => si.mem())),
    attempt(import("systeminformation/linux/disk-layout").then((si) => si.diskLayout())),
  ]);
  finished.abort();

  const kinds = new Map<string, { type: string; bytes: number; count: number }>();
  for (const { type, size } of disks ?? []) {
    const key = `${type} ${size}`;
    kinds.set(key, { type: short(type) ?? "", bytes: size, count: (kinds.get(key)?.count ?? 0) + 1 });
  }
  return {
    vendor: short(system?.manufacturer),
    model: short(system?.model),
    cpu: short(cpu?.manufacturer, cpu?.brand),
    threads: cpu?.cores,
    // The kernel's total moves by a few pages from boot to boot, and that must not rewrite the Machine.
    memoryBytes: memory && Math.round(memory.total / 2 ** 28) * 2 ** 28,
    disks: disks && [...kinds.values()].toSorted((a, b) => b.bytes - a.bytes).slice(0, MAX_DISK_KINDS),
  };
}

function short(...parts: (string | undefined)[]): string | undefined {
  return parts.join(" ").trim().slice(0, 64) || undefined;
}
