import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { eventually } from "../support/eventually.ts";
import type { Client, Json } from "./client.ts";

/** The kinds that the cluster serves in these objects' groups, by apiVersion. */
async function discover(client: Client, objects: Iterable<Json>): Promise<Map<string, Json[]>> {
  const apiVersions = new Set([...objects].map(({ apiVersion }) => apiVersion));
  const served = async (apiVersion: string) => (await client.get(baseOf(apiVersion)))?.resources ?? [];
  return new Map(await Promise.all([...apiVersions].map(async (each) => [each, await served(each)] as const)));
}

const baseOf = (apiVersion: string) => (apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`);

function collectionOf(kinds: Map<string, Json[]>, { apiVersion, kind, metadata }: Json): string {
  const resource = kinds.get(apiVersion)?.find((each) => each.kind === kind && !each.name.includes("/"));
  if (resource === undefined) throw new Error(`the cluster does not serve ${kind} in ${apiVersion}`);
  if (!resource.namespaced) return `${baseOf(apiVersion)}/${resource.name}`;
  if (metadata.namespace === undefined) throw new Error(`${kind} ${metadata.name} names no namespace`);
  return `${baseOf(apiVersion)}/namespaces/${metadata.namespace}/${resource.name}`;
}

/** As cluster-bootstrap does: an existing object is left alone, and `status` goes through its subresource. */
async function createOnce(client: Client, kinds: Map<string, Json[]>, object: Json): Promise<void> {
  const collection = collectionOf(kinds, object);
  // Stricter than the installer, so that a misspelt field fails a test instead of being dropped.
  const { status, body } = await client.request("POST", `${collection}?fieldValidation=Strict`, object);
  if (status === 409) return;
  if (status >= 300) throw new Error(`cannot create ${object.kind} ${object.metadata.name}: ${body.message}`);
  if (object.status !== undefined && body.status === undefined) {
    await client.patch(`${collection}/${object.metadata.name}/status`, { status: object.status });
  }
}

/**
 * One pass of cluster-bootstrap over the objects, in order. It discovers the kinds first, so an object whose CRD this
 * pass creates has to wait for the next. Gives those that were not created, each with its cause.
 */
export async function creationPass(client: Client, objects: readonly Json[]): Promise<Map<Json, string>> {
  const kinds = await discover(client, objects);
  const failures = new Map<Json, string>();
  for (const object of objects) {
    await createOnce(client, kinds, object).catch((error: Error) => failures.set(object, error.message));
  }
  return failures;
}

/** Makes passes until every object exists. */
export async function createObjects(client: Client, objects: readonly Json[]): Promise<void> {
  let pending = objects;
  await eventually(async () => {
    const failures = await creationPass(client, pending);
    pending = [...failures.keys()];
    if (failures.size > 0) throw new Error([...failures.values()].join("\n"));
  });
}

/** The objects of a folder, in the installer's order. A file with a second document is an error. */
export async function readManifests(folder: string): Promise<Json[]> {
  const names = (await readdir(folder)).filter((name) => /\.(ya?ml|json)$/.test(name)).toSorted();
  return Promise.all(names.map((name) => readManifest(join(folder, name))));
}

export async function readManifest(file: string): Promise<Json> {
  // Kubernetes reads YAML 1.1, in which an unquoted `no` or `0123` is not text.
  return parse(await readFile(file, "utf8"), { version: "1.1" });
}

/** What the agent-based installer makes of a folder: it decodes each file, and writes it anew under another name. */
export async function asAgentInstallerFiles(folder: string): Promise<Record<string, string>> {
  const names = (await readdir(folder)).filter((name) => /\.ya?ml$/.test(name));
  const rewritten = async (name: string) => {
    const object = parse(await readFile(join(folder, name), "utf8"), { version: "1.1" });
    // Go's encoder sorts the keys, and folds long lines.
    return [name.replace(/\.ya?ml$/, "-0$&"), stringify(object, { version: "1.1", sortMapEntries: true })];
  };
  return Object.fromEntries(await Promise.all(names.map(rewritten)));
}
