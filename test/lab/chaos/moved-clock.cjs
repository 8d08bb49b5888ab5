// For `node --require`: moves Date by the milliseconds in the file that LAB_CLOCK_FILE names, as a step of the wall
// clock would. TLS still checks certificates by the real one.
const { readFileSync } = require("node:fs");

const RealDate = Date;
const now = () => RealDate.now() + Number(readFileSync(process.env.LAB_CLOCK_FILE, "utf8"));

globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, actual) => Reflect.construct(target, args.length === 0 ? [now()] : args, actual),
  get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
});
