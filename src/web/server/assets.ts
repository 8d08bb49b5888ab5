import { readdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";

export interface Asset {
  readonly type: string;
  readonly bytes: Buffer;
}

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

/** The built page by the path of each file. No request ever becomes a path on disk. */
export function readAssets(folder: string): ReadonlyMap<string, Asset> {
  return new Map(
    readdirSync(folder).flatMap((file) => {
      const type = TYPES[extname(file)];
      const path = file === "index.html" ? "/" : `/${file}`;
      return type === undefined ? [] : [[path, { type, bytes: readFileSync(join(folder, file)) }] as const];
    }),
  );
}
