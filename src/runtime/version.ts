declare const ROLLCALL_VERSION: string | undefined;

/** The build fills it in from package.json. */
export const RELEASE: string = typeof ROLLCALL_VERSION === "string" ? ROLLCALL_VERSION : "unbundled";
