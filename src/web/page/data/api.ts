/** Requests to the `rollcall ui` that served this page. */
import type { Failure, Part } from "../../view/model.ts";

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";

export function send(path: string, init: RequestInit = {}): Promise<Response> {
  return fetch(`/api/${path}`, { ...init, headers: { Authorization: `Bearer ${TOKEN}` } });
}

/** Never rejects. With a body it is a POST. */
export async function ask<T>(path: string, body?: object, signal?: AbortSignal): Promise<Part<T>> {
  const payload = body && { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  try {
    const response = await send(path, { ...payload, signal });
    const answer: unknown = await response.json();
    return response.ok ? { value: answer as T } : { failure: answer as Failure };
  } catch {
    return { failure: { message: '"rollcall ui" does not answer', problems: [], isForbidden: false } };
  }
}
