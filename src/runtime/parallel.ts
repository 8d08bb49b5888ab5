import pMap from "p-map";

/** Enough to hide a distant API server's latency, and few enough not to crowd out its other clients. */
const DEFAULT_CONCURRENCY = 16;

/**
 * p-map, except that a failure is thrown only once the calls under way have ended. A command must not report how far
 * it got, or close its connections, while it is still writing.
 */
export async function inParallel<T, R>(
  items: readonly T[],
  work: (item: T) => Promise<R>,
  concurrency = DEFAULT_CONCURRENCY,
): Promise<R[]> {
  const started: Promise<R>[] = [];
  try {
    return await pMap(items, (item, index) => (started[index] = work(item)), { concurrency });
  } finally {
    await Promise.allSettled(started);
  }
}
