/** The one image that Rollcall runs, on hosts and in the cluster. */
export const DEFAULT_IMAGE = "registry.access.redhat.com/ubi9/nodejs-24-minimal:latest";
