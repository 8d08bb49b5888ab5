import type { Ref, Stored } from "./client.ts";

export type Indexers<T, I extends string> = Readonly<Record<I, (object: T) => readonly string[]>>;

/** `before` is absent for a new object and `after` for a deleted one. */
export type Listener<T> = (before: T | undefined, after: T | undefined) => void;

export function keyOf({ namespace, name }: Pick<Ref, "name" | "namespace">): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Objects by key, with indexes. Readers must not change what they are given. */
export class Store<T extends Stored, I extends string = never> {
  readonly #objects = new Map<string, T>();
  readonly #indexes = new Map<string, { terms: (object: T) => readonly string[]; keys: Map<string, Keys> }>();
  readonly #listeners: Listener<T>[] = [];

  constructor(indexers?: Indexers<T, I>) {
    for (const [name, terms] of Object.entries<(object: T) => readonly string[]>(indexers ?? {})) {
      this.#indexes.set(name, { terms, keys: new Map() });
    }
  }

  get size(): number {
    return this.#objects.size;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  keys(): MapIterator<string> {
    return this.#objects.keys();
  }

  values(): MapIterator<T> {
    return this.#objects.values();
  }

  find(index: I, term: string): T[] {
    const keys = this.#indexes.get(index)?.keys.get(term);
    if (keys === undefined) return [];
    const objectOf = (key: string) => this.#objects.get(key) as T;
    return typeof keys === "string" ? [objectOf(keys)] : Array.from(keys, objectOf);
  }

  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  /** Stores the object under the key, or with `undefined` removes what is there. */
  set(key: string, after: T | undefined): void {
    const before = this.#objects.get(key);
    if (before === after) return;
    if (after === undefined) this.#objects.delete(key);
    else this.#objects.set(key, after);
    for (const { terms, keys } of this.#indexes.values()) {
      for (const term of before === undefined ? [] : terms(before)) unfile(keys, term, key);
      for (const term of after === undefined ? [] : terms(after)) file(keys, term, key);
    }
    for (const listener of this.#listeners) listener(before, after);
  }
}

/** Nearly every term has one key, and a Set for each would outweigh the objects. */
type Keys = string | Set<string>;

function file(index: Map<string, Keys>, term: string, key: string): void {
  const keys = index.get(term);
  if (keys === undefined || keys === key) index.set(term, key);
  else if (typeof keys === "string") index.set(term, new Set([keys, key]));
  else keys.add(key);
}

function unfile(index: Map<string, Keys>, term: string, key: string): void {
  const keys = index.get(term);
  if (typeof keys === "object") keys.delete(key);
  if (keys === key || (typeof keys === "object" && keys.size === 0)) index.delete(term);
}
