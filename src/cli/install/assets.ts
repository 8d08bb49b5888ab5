export interface Assets {
  readonly agent: string;
  readonly controller: string;
  /** Every file of `systemd/` and `machineconfig/`, by its path in the repository. */
  readonly templates: Readonly<Record<string, string>>;
}

declare const ROLLCALL_ASSETS: Assets;

/** What the CLI ships to clusters. The build embeds it, so that the CLI is one file. */
export const ASSETS: Assets = ROLLCALL_ASSETS;
