import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { eventually } from "../support/eventually.ts";
import type { Client, Json } from "./client.ts";

async function collectionOf(client: Client, { apiVersion, kind, metadata }: Json): Promise<string> {
  const base = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const resources: Json[] = (await client.get(base))?.resources ?? [];
  const resource = resources.find((each) => each.kind === kind && !each.name.includes("/"));
  if (resource === undefined) throw new Error(`the cluster does not serve ${kind} in ${apiVersion}`);
  if (!resource.namespaced) return `${base}/${resource.name}`;
  if (metadata.namespace === undefined) throw new Error(`${kind} ${metadata.name} names no namespace`);
  return `${base}/namespaces/${metadata.namespace}/${resource.name}`;
}

/** As cluster-bootstrap does: an existing object is left alone, and `status` goes through its subresource. */
async function createOnce(client: Client, object: Json): Promise<void> {
  const collection = await collectionOf(client, object);
  // Stricter than the installer, so that a misspelt field fails a test instead of being dropped.
  const { status, body } = await client.request("POST", `${collection}?fieldValidation=Strict`, object);
  if (status === 409) return;
  if (status >= 300) throw new Error(`cannot create ${object.kind} ${object.metadata.name}: ${body.message}`);
  if (object.status !== undefined && body.status === undefined) {
    await client.patch(`${collection}/${object.metadata.name}/status`, { status: object.status });
  }
}

/** Creates in order, and retries the failures, since a namespace or a CRD may come later than what needs it. */
export async function createObjects(client: Client, objects: readonly Json[]): Promise<void> {
  const pending = new Set(objects);
  await eventually(async () => {
    const failures: string[] = [];
    for (const object of pending) {
      await createOnce(client, object).then(
        () => pending.delete(object),
        (error: Error) => failures.push(error.message),
      );
    }
    if (failures.length > 0) throw new Error(failures.join("\n"));
  });
}

/** The objects of a folder, in the installer's order. A file with a second document is an error. */
export async function readManifests(folder: string): Promise<Json[]> {
  const names = (await readdir(folder)).filter((name) => /\.(ya?ml|json)$/.test(name)).toSorted();
  // Kubernetes reads YAML 1.1, in which an unquoted `no` or `0123` is not text.
  return Promise.all(names.map(async (name) => parse(await readFile(join(folder, name), "utf8"), { version: "1.1" })));
}
