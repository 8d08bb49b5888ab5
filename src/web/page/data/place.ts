/** Where the user is. It is all in the URL's fragment, so that a reload or a bookmark shows the same view. */
import { Store, useStore } from "./store.ts";

export type Query = Readonly<Record<string, string | readonly string[] | undefined>>;

export interface Place {
  readonly screen: string;
  readonly query: URLSearchParams;
}

function read(): Place {
  const [, screen = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { screen: screen || "overview", query: new URLSearchParams(query) };
}

const place = new Store(read());
addEventListener("hashchange", () => place.set(read()));

export function usePlace(): Place {
  return useStore(place, (whole) => whole);
}

export function linkTo(screen: string, changes: Query = {}, from?: URLSearchParams): string {
  const query = new URLSearchParams(from);
  for (const [name, given = []] of Object.entries(changes)) {
    query.delete(name);
    for (const value of [given].flat()) if (value !== "") query.append(name, value);
  }
  return `#/${screen}${query.size > 0 ? `?${query}` : ""}`;
}

export function linkToHost(name: string): string {
  return linkTo("host", { name });
}

/** Changes the present view, without a step in the browser's history for each letter that is typed. */
export function changeQuery(changes: Query): void {
  const { screen, query } = place.get();
  history.replaceState(null, "", linkTo(screen, changes, query));
  place.set(read());
}
