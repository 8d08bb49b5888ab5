import { type Command, InvalidArgumentError } from "commander";
import { InputError } from "../../api/input-error.ts";
import { approval, type ApproveWishes } from "../../operations/approve.ts";
import { command } from "../ui/command.ts";
import { operate, withHostSelection } from "../ui/operate.ts";

export function approveCommand(): Command {
  const approve = command("approve [names...]", "Let in a host that asks to join, or accept a change to a joined one", [
    "rollcall approve w07",
    "rollcall approve w07 --fingerprint SHA256:Zm9yIGV4YW1wbGUgb25seSwgbm90IGEgcmVhbCBrZXk",
    "rollcall approve w07 --keep-node",
  ])
    .option("--fingerprint <key>", "the key to let in, as the host's login banner shows it", fingerprint)
    .option("--keep-node", "for a host that lost only its key: pin the new key, and keep its Node and Machine");
  return withHostSelection(approve).action((names: string[], options: ApproveWishes, running: Command) => {
    if (options.fingerprint && names.length !== 1)
      throw new InputError("--fingerprint applies to a single host: give one name");
    return operate(running, names, approval(options), { isHarmless: () => true });
  });
}

function fingerprint(text: string): string {
  const digest = /^(?:SHA256:)?([A-Za-z0-9+/]{43})=?$/i.exec(text.trim())?.[1];
  if (digest === undefined) throw new InvalidArgumentError('Expected "SHA256:" and 43 base64 characters.');
  return `SHA256:${digest}`;
}
