/** Our own kind of Machine. It has OpenShift's shape, and none of OpenShift's controllers or webhooks sees it. */
import * as v from "valibot";
import { Conditions, type Definition, described, openApi, Time } from "./fields.ts";
import { HOST_MACHINES } from "./machine-kind.ts";

const Texts = v.record(v.string(), v.string());

const Spec = v.partial(
  v.object({
    providerID: described("Links the Node that has the same providerID.", v.string()),
    metadata: described(
      "Labels and annotations for the Node.",
      v.partial(v.object({ labels: Texts, annotations: Texts })),
    ),
    taints: described(
      "Taints for the Node.",
      v.array(v.object({ key: v.string(), value: v.optional(v.string()), effect: v.string() })),
    ),
  }),
);

const Status = v.partial(
  v.object({
    addresses: described(
      "The validated addresses and names.",
      v.array(v.object({ type: v.string(), address: v.string() })),
    ),
    nodeRef: described(
      "The linked Node.",
      v.partial(v.object({ kind: v.string(), name: v.string(), uid: v.string() })),
    ),
    phase: described("Set only where an annotation asks for it.", v.string()),
    providerStatus: described(
      "Set only where an annotation asks for it.",
      v.pipe(v.object({}), openApi({ "x-kubernetes-preserve-unknown-fields": true })),
    ),
    conditions: described("AddressesPromoted, and while they are false, AddressesValid and NodeLinked.", Conditions),
    lastUpdated: described("When the link last changed.", Time),
  }),
);

export const HOST_MACHINE_DEFINITION: Definition = {
  resource: HOST_MACHINES,
  description: "Stands in for a host's Machine on platform BareMetal, and in a cluster without the Machine API.",
  spec: Spec,
  status: Status,
  columns: [
    { name: "Node", jsonPath: ".status.nodeRef.name" },
    { name: "Address", jsonPath: '.status.addresses[?(@.type=="InternalIP")].address' },
  ],
};
