/** API paths, spelled out so that tests do not rest on the product's own. */
export const RETIREMENTS = "/apis/rollcall.internal/v1alpha1/retirements";
export const HOSTS = "/apis/rollcall.internal/v1alpha1/hosts";
export const CONFIG = "/apis/rollcall.internal/v1alpha1/rollcallconfigs/cluster";
export const REQUESTS = "/apis/rollcall.internal/v1alpha1/namespaces/rollcall/joinrequests";
export const MACHINES = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api/machines";
export const NODES = "/api/v1/nodes";
export const ACCOUNTS = "/api/v1/namespaces/rollcall-hosts/serviceaccounts";
export const LEASE = "/apis/coordination.k8s.io/v1/namespaces/rollcall/leases/controller";
export { CSRS } from "../stand-ins/kubelet-csrs.ts";

export const LINKER = "machine-node-linker.github.com";
