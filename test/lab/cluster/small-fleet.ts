import { type Rollcall, startRollcall } from "./rollcall.ts";

/** Something for the commands to show: w2 has joined, w10 is listed and silent, and x9 asks without being listed. */
export async function startSmallFleet(): Promise<Rollcall> {
  const lab = await startRollcall({ render: ["--machine-network=10.1.0.0/16"] });
  await lab.configure({ nodeLabels: { worker: { fleet: "blue" } } });
  await lab.joinedHost(
    { hostname: "w2.example.test", addresses: ["10.1.9.2"] },
    { role: "Infra", nodeLabels: { tier: "gold" } },
  );
  await lab.list("w10", { match: { serial: "LATER10" } }, { labels: { rack: "r7" } });
  await (await lab.host({ hostname: "x9", addresses: ["10.1.9.9"] })).register();
  return lab;
}

/** The cells of a table that a command printed. */
export function cellsOf(text: string): string[][] {
  return text
    .trim()
    .split("\n")
    .map((line) => line.split(/ {3,}/));
}
