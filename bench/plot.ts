/** Draws time against fleet size, for the docs. */
import { FLEET_SIZES, fleetFigureName } from "./fleet.ts";
import { type Figure, range } from "./measure.ts";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [640, 340, 56, 90, 44, 48];
const SERIES = { Rollcall: "#0b62c4", floor: "#6e7781" };

export function plotFleet(figures: readonly Figure[]): string {
  const seconds = (size: number, who: string) => figures.find(({ name }) => name === fleetFigureName(size, who))!.value;
  const most = FLEET_SIZES.at(-1)!;
  const ceiling = Math.ceil(Math.max(seconds(most, "Rollcall"), seconds(most, "floor")) / 10) * 10;
  const x = (size: number) => Math.round(LEFT + (size / most) * (WIDTH - LEFT - RIGHT));
  const y = (value: number) => Math.round(HEIGHT - BOTTOM - (value / ceiling) * (HEIGHT - TOP - BOTTOM));
  const text = (at: number[], label: string, more = "") => `<text x="${at[0]}" y="${at[1]}" ${more}>${label}</text>`;

  const grid = range(6).flatMap((step) => {
    const value = (ceiling * step) / 5;
    return [
      `<path d="M${LEFT} ${y(value)}H${x(most)}" stroke="#d8dee4"/>`,
      text([LEFT - 8, y(value) + 4], `${value} s`, 'text-anchor="end"'),
    ];
  });
  const lines = Object.entries(SERIES).flatMap(([who, colour]) => {
    const points = FLEET_SIZES.map((size) => [x(size), y(seconds(size, who))]);
    return [
      `<polyline points="${points.join(" ")}" fill="none" stroke="${colour}" stroke-width="2"/>`,
      ...points.map(([cx, cy]) => `<circle cx="${cx}" cy="${cy}" r="3.5" fill="${colour}"/>`),
      text([x(most) + 10, y(seconds(most, who)) + 4], who, `fill="${colour}"`),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" font-family="sans-serif" font-size="13">`,
    `<rect width="100%" height="100%" fill="#fff"/>`,
    text([LEFT, 24], "From the start of the agents to approved serving CSRs", 'font-weight="bold"'),
    ...grid,
    ...FLEET_SIZES.map((size) => text([x(size), HEIGHT - BOTTOM + 18], `${size}`, 'text-anchor="middle"')),
    text([x(most / 2), HEIGHT - 10], "hosts that join at once", 'text-anchor="middle"'),
    ...lines,
    "</svg>\n",
  ].join("\n");
}
