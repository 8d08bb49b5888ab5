// Draws the demo's output for the README: `FORCE_COLOR=1 npm run -s demo | npx node test/demo/picture.ts > docs/demo.svg`.
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";

const STYLES = {
  1: 'font-weight="bold" fill="#fff"',
  31: 'fill="#ff7b72"',
  32: 'fill="#7ee787"',
  36: 'fill="#79c0ff"',
};
const [CHARACTER_WIDTH, LINE_HEIGHT, MARGIN, MAX_COLUMNS] = [7.85, 18, 16, 136];

function styled(line) {
  const [plain, ...coloured] = line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").split("\u001b[");
  const spans = coloured
    .map((part) => /^(\d+)m(.*)/.exec(part))
    .map(([, code, words]) => `<tspan ${STYLES[code] ?? ""}>${words}</tspan>`);
  return plain + spans.join("");
}

const lines = ["\u001b[36m$ npm run demo", ...(await text(process.stdin)).trimEnd().split("\n")];
// Longer lines, such as the history's, run off the edge.
const columns = Math.min(MAX_COLUMNS, Math.max(...lines.map((line) => stripVTControlCharacters(line).length)));
const width = Math.ceil(columns * CHARACTER_WIDTH) + 2 * MARGIN;
const height = lines.length * LINE_HEIGHT + 2 * MARGIN;
console.log(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}">
<rect width="100%" height="100%" rx="6" fill="#0d1117"/>
<g font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="13" fill="#c9d1d9">
${lines.map((line, row) => `<text x="${MARGIN}" y="${MARGIN + 13 + row * LINE_HEIGHT}" xml:space="preserve">${styled(line)}</text>`).join("\n")}
</g>
</svg>`);
