/** What the page can ask for, once the guard has let it in. */
import type { IncomingMessage, ServerResponse } from "node:http";
import * as v from "valibot";
import { SummaryKube } from "../../diagnosis/read/summary-kube.ts";
import { MAX_INVENTORY_BYTES } from "../../inventory/files/listing.ts";
import type { Kube } from "../../kube/client.ts";
import { NotAllowed } from "../live/failure.ts";
import { ActionRequest, offerAction } from "../live/host-actions.ts";
import { readHostDetail } from "../live/host-detail.ts";
import { offerInventory } from "../live/inventory-action.ts";
import type { LiveFleet } from "../live/live-fleet.ts";
import { Plans } from "../live/plans.ts";
import type { Action } from "../view/model.ts";
import { readBytes, readJson, sendJson, sendLines } from "./exchange.ts";

export type Route = (request: IncomingMessage, response: ServerResponse, query: URLSearchParams) => Promise<void>;

/** By method and path. `jump` is the host through which BMCs are reached. */
export function routesFor(kube: Kube, fleet: LiveFleet, jump: string | undefined): ReadonlyMap<string, Route> {
  const plans = new Plans();
  const json =
    (answer: (request: IncomingMessage, query: URLSearchParams) => Promise<unknown>): Route =>
    async (request, response, query) =>
      sendJson(response, 200, await answer(request, query));
  // A plan names serials, so even looking at one takes the right to act.
  const mustBeAllowed = (action: Action) => {
    if (!fleet.access?.actions.includes(action)) throw new NotAllowed(`you lack the right for the action "${action}"`);
  };

  return new Map<string, Route>(
    Object.entries({
      "GET /api/live": (_, response) => sendLines(response, (gone) => fleet.follow(gone)),

      "GET /api/host": json((_, query) => {
        const name = query.get("name") ?? "";
        return readHostDetail(new SummaryKube(kube), { name, host: fleet.host(name), seesProofs: fleet.seesProofs });
      }),

      "POST /api/check": json(async () => {
        fleet.checkAgain();
        return {};
      }),

      "POST /api/plan": json(async (request) => {
        const wanted = await readJson(request, ActionRequest);
        mustBeAllowed(wanted.action);
        return plans.show(await offerAction(kube, wanted, jump));
      }),

      "POST /api/inventory": json(async (request, query) => {
        mustBeAllowed("apply");
        const file = query.get("file") ?? "the file";
        return plans.show(await offerInventory(kube, await readBytes(request, MAX_INVENTORY_BYTES, file), file));
      }),

      "POST /api/carry-out": json(async (request) => {
        const { id } = await readJson(request, v.strictObject({ id: v.string() }));
        return plans.carryOut(id);
      }),
    } satisfies Record<string, Route>),
  );
}
