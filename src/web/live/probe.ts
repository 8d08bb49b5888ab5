/** Asks whether the fleet can be read. A watch cannot tell: one that was dropped without a word just stays silent. */
import { FLEET_SUMMARIES } from "../../api/fleet-summary.ts";
import { HOSTS } from "../../api/host.ts";
import { leaderOf } from "../../diagnosis/read/leader.ts";
import { hasStatus, ignoring } from "../../kube/api-error.ts";
import { type Kube, pathOf, type Resource } from "../../kube/client.ts";
import { describeError } from "../../runtime/text.ts";
import type { Link } from "../view/model.ts";

export type Obstacle = Omit<Extract<Link, { cause: string }>, "since">;

const TIMEOUT_MS = 5000;
const BY_STATUS = { 401: "loggedOut", 403: "forbidden", 404: "notInstalled" } as const;

export async function probe(kube: Kube, signal: AbortSignal): Promise<Obstacle | undefined> {
  const list = (resource: Resource<unknown>) => {
    // A list by name costs the server the look-up of one key.
    const path = pathOf(resource, {}, undefined, { fieldSelector: "metadata.name=none" });
    return kube.transport.json({ method: "GET", path, timeoutMs: TIMEOUT_MS, signal });
  };
  try {
    const isSummary = await list(HOSTS).then(
      () => false,
      async (refusal: unknown) => {
        // A viewer reads the controller's summary in place of the Hosts.
        if (hasStatus(refusal, 403) && (await list(FLEET_SUMMARIES).catch(ignoring(403, 404)))) return true;
        throw refusal;
      },
    );
    const isStalled = isSummary && (await leaderOf(kube)) === undefined;
    return isStalled ? { state: "stalled", cause: "no controller holds the Lease" } : undefined;
  } catch (error) {
    const [, state] = Object.entries(BY_STATUS).find(([status]) => hasStatus(error, Number(status))) ?? [];
    if (state === undefined) return { state: "lost", cause: describeError(error) };
    // An API server that is still starting knows neither our kinds nor anybody's rights.
    const isStarting = state !== "loggedOut" && !(await isReady(kube, signal));
    return isStarting
      ? { state: "lost", cause: "the API server is not ready" }
      : { state, cause: describeError(error) };
  }
}

async function isReady(kube: Kube, signal: AbortSignal): Promise<boolean> {
  try {
    for await (const line of kube.transport.lines({ method: "GET", path: "/readyz", timeoutMs: TIMEOUT_MS, signal })) {
      if (line === "ok") return true;
    }
    return false;
  } catch {
    return false;
  }
}
