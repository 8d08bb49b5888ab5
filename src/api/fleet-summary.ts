import * as v from "valibot";
import { type Definition, described } from "./fields.ts";
import { API_VERSION, GROUP } from "./names.ts";
import type { KubeObject } from "./objects.ts";
import { clusterScoped } from "./resources.ts";

export const FLEET_SUMMARIES = clusterScoped<FleetSummary>(API_VERSION, "FleetSummary", "fleetsummaries");

/** On a FleetSummary: the plural of the kind that it is about. */
export const SUMMARY_OF = `${GROUP}/summary-of`;

const Spec = v.object({
  items: described("Some fields of some objects of one kind: a JSON array, after gzip and base64.", v.string()),
});

export interface FleetSummary extends KubeObject {
  spec?: v.InferOutput<typeof Spec>;
}

export const FLEET_SUMMARY_DEFINITION: Definition = {
  resource: FLEET_SUMMARIES,
  description:
    "One part of what rollcall-viewer may see of Hosts, Nodes, JoinRequests and Retirements. " +
    "The controller writes it, and no decision reads it.",
  spec: Spec,
  columns: [],
};
