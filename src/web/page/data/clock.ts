/** The cluster's time. Ages must be right even where the workstation's clock is not. */
import { Store, useStore } from "./store.ts";

let offsetMs = 0;
const clock = new Store(Date.now());
setInterval(() => clock.set(Date.now() + offsetMs), 1000);

export function setClusterTime(now: string): void {
  offsetMs = Date.parse(now) - Date.now();
  if (Math.abs(Date.parse(now) - clock.get()) > 2000) clock.set(Date.parse(now));
}

export function useClock<T>(pick: (nowMs: number) => T): T {
  return useStore(clock, pick);
}
