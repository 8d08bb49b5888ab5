/** How each action is named and what can be chosen for it. Whether it suits a host is for its plan to say. */
import type { HostAction, Wishes } from "../../view/model.ts";

export interface Choice {
  readonly wish: keyof Wishes;
  readonly label: string;
  /** The command's name for it, which a refusal may use. */
  readonly flag: string;
}

interface Entry {
  readonly verb: string;
  /** What comes before the hosts in the dialog's title. Default: the verb. */
  readonly title?: string;
  readonly help?: string;
  readonly isHarmful: boolean;
  readonly choices: readonly Choice[];
}

const FORCE: Choice = { wish: "force", label: "Go ahead even if the Node is Ready", flag: "--force" };

const DRAIN: Choice = {
  wish: "drain",
  label: "Drain the Node first, for up to ten minutes",
  flag: "--drain",
};
const CUT: Choice = { wish: "force", label: "Cut the power, without a shutdown", flag: "--force" };

export const CATALOGUE: Readonly<Record<HostAction, Entry>> = {
  approve: {
    verb: "Approve",
    help: "Let in the host that asks",
    isHarmful: false,
    choices: [{ wish: "keepNode", label: "The host lost only its key, so keep its Node", flag: "--keep-node" }],
  },
  replace: {
    verb: "Replace",
    help: "Let a reimaged or new host take the name",
    isHarmful: true,
    choices: [
      { wish: "serial", label: "Serial of the new hardware, if it is other hardware", flag: "--serial" },
      DRAIN,
      { wish: "powerOff", label: "Force the old hardware off first", flag: "--power-off" },
      FORCE,
    ],
  },
  block: {
    verb: "Block",
    help: "Cut the host off until it is unblocked",
    isHarmful: true,
    choices: [
      { wish: "keepRunning", label: "Leave its Node and pods running", flag: "--keep-running" },
      DRAIN,
      { ...FORCE, label: "Go ahead even for a Ready control-plane node" },
    ],
  },
  unblock: { verb: "Unblock", help: "Undo a block", isHarmful: false, choices: [] },
  remove: { verb: "Remove", help: "Take the host out for good", isHarmful: true, choices: [DRAIN, FORCE] },
  powerStatus: { verb: "Read the power", title: "Read the power of", isHarmful: false, choices: [] },
  powerOn: { verb: "Power on", isHarmful: false, choices: [] },
  powerOff: { verb: "Power off", isHarmful: true, choices: [CUT] },
  powerCycle: { verb: "Power cycle", isHarmful: true, choices: [CUT] },
};

export function isPower(action: HostAction): boolean {
  return action.startsWith("power");
}
