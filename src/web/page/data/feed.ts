/** The fleet as the server last told it, and the connection over which it tells. */
import type { Action, Row, Update } from "../../view/model.ts";
import { send } from "./api.ts";
import { setClusterTime } from "./clock.ts";
import { Store, useStore } from "./store.ts";
import { type Known, updated } from "./update.ts";

export interface Fleet extends Known {
  /** How the page stands with `rollcall ui`. `link` says how that stands with the cluster. */
  readonly feed: "connecting" | "open" | "lost" | "refused";
}

const RETRY_MS = 1000;
/** The server speaks every five seconds, even if it has no news. */
const SILENCE_MS = 15_000;

const fleet = new Store<Fleet>({ feed: "connecting" });

export function useFleet<T>(pick: (fleet: Fleet) => T): T {
  return useStore(fleet, pick);
}

export function isLive({ feed, link }: Fleet): boolean {
  return feed === "open" && link?.state === "live";
}

const NONE: readonly never[] = [];

export function useRows(): readonly Row[] {
  return useFleet(({ rows }) => rows ?? NONE);
}

export function useActions(): readonly Action[] {
  return useFleet(({ access }) => access?.actions ?? NONE);
}

/** A browser allows six connections to one server, so a tab that is out of sight gives its own up. */
export function followFleet(): void {
  let shown = new AbortController();
  const follow = () => {
    shown.abort();
    shown = new AbortController();
    if (!document.hidden) void stayConnected(shown.signal);
  };
  document.addEventListener("visibilitychange", follow);
  follow();
}

async function stayConnected(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const feed = await listen(signal).catch(() => "lost" as const);
    if (signal.aborted) return;
    if (feed === "refused") return fleet.set({ feed });
    fleet.set({ ...fleet.get(), feed });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function listen(signal: AbortSignal): Promise<"lost" | "refused"> {
  const silence = new AbortController();
  const patience = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let timer = patience();
  try {
    const { status, ok, body } = await send("live", { signal: AbortSignal.any([signal, silence.signal]) });
    if (!ok || body === null) return status === 401 ? "refused" : "lost";
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let known: Fleet = { feed: "open" };
    for (let rest = "", chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(timer);
      timer = patience();
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        const update = JSON.parse(line) as Update;
        setClusterTime(update.now);
        known = updated(known, update);
      }
      if (lines.length > 0) fleet.set(known);
    }
    return "lost";
  } finally {
    clearTimeout(timer);
  }
}
