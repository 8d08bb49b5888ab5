// winston's root imports every transport and format, which would triple the agent's size. These parts have no types.
declare module "winston/lib/winston/create-logger.js" {
  export { createLogger as default } from "winston";
}

declare module "winston/lib/winston/transports/console.js" {
  import type { transports } from "winston";
  const Console: transports.ConsoleTransportInstance;
  export default Console;
}
