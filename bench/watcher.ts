import { Agent, get } from "node:https";
import { createInterface } from "node:readline";
import type { Json } from "../test/lab/cluster/client.ts";
import type { Cluster } from "../test/lab/cluster/cluster.ts";
import { CSRS } from "../test/lab/cluster/paths.ts";

/** Tells when objects reach a state, by one watch. Polling would load the API server that is being measured. */
export async function watchFromNow(
  cluster: Cluster,
  path: string,
  onObject: (object: Json) => void,
): Promise<() => void> {
  let { resourceVersion } = (await cluster.admin.get(`${path}?limit=1`)).metadata;
  const credential = cluster.issueClientCertificate({ commonName: "bench", groups: ["system:masters"] });
  const agent = new Agent({ ca: cluster.caPem, ...credential });
  const onLine = (line: string) => {
    const { type, object } = JSON.parse(line);
    if (type === "ERROR") throw new Error(`the watch of ${path} failed: ${object.message}`);
    ({ resourceVersion } = object.metadata);
    onObject(object);
  };
  // The API server ends a watch that falls behind, as ours can while this process plays a thousand hosts.
  const resume = () => {
    console.error(`the API server ended the watch of ${path}, which is resumed`);
    return open();
  };
  const open = () =>
    new Promise((resolve, reject) => {
      get(`${cluster.url}${path}?watch=1&resourceVersion=${resourceVersion}`, { agent }, (response) => {
        createInterface({ input: response })
          .on("line", onLine)
          .on("error", () => {});
        resolve(response.on("end", resume));
      }).on("error", reject);
    });
  await open();
  return () => agent.destroy();
}

const GIVE_UP_AFTER_MS = 10 * 60_000;

/** `done` resolves once `count` different objects have met the test. */
export async function whenAll(cluster: Cluster, path: string, count: number, test: (object: Json) => unknown) {
  const seen = new Set<string>();
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const timer = setTimeout(() => reject(new Error(`only ${seen.size} of ${count} in ${path}`)), GIVE_UP_AFTER_MS);
  const stop = await watchFromNow(cluster, path, (object) => {
    if (test(object) && seen.add(object.metadata.name).size === count) resolve();
  });
  return { done: promise.finally(() => (clearTimeout(timer), stop())) };
}

/** `done` resolves once that many serving CSRs are approved. */
export function whenServing(cluster: Cluster, count: number) {
  const isApproved = ({ spec, status }: Json) =>
    spec.signerName.endsWith("serving") && status.conditions?.[0].type === "Approved";
  return whenAll(cluster, CSRS, count, isApproved);
}
