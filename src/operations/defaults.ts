/** The time limits that the command line and the web page share. */

/** How long a replacement's serial admits the new host. */
export const REPLACEMENT_WINDOW = { ms: 24 * 3_600_000, text: "24h" };
export const DRAIN_TIMEOUT = { ms: 10 * 60_000, text: "10m" };
