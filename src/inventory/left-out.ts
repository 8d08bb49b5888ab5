import type { Inventory } from "./inventory.ts";

/** What the user should know about the parts of a file that gave no host. */
export function leftOutOf({ reading, entries }: Inventory, file: string): { remarks: string[]; warnings: string[] } {
  const { ignored, skipped, isPartial } = reading;
  return {
    remarks: [
      ...(ignored.length > 0 ? [`Ignoring these columns of ${file}: ${ignored.join(", ")}`] : []),
      ...skipped.map((part) => `Skipping ${part}`),
    ],
    warnings: [
      ...(isPartial ? [`${file} is one page of a longer list, so hosts are missing: export all of them`] : []),
      ...(entries.length === 0 ? [`${file} lists no hosts`] : []),
    ],
  };
}
