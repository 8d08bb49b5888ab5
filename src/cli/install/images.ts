import type { Command } from "commander";
import { asPulled, DEFAULT_IMAGE } from "../../install/site/images.ts";
import { command } from "../ui/command.ts";
import { type DataFormat, outputOption, print, printData, remark } from "../ui/terminal.ts";
import { imageOption } from "./install-options.ts";

export function imagesCommand(): Command {
  return command("images", "List the images to mirror for a disconnected cluster", [
    "rollcall images",
    'skopeo copy --all --preserve-digests "docker://$(rollcall images)" docker://mirror.example.com/ubi9/nodejs-24-minimal',
  ])
    .addOption(imageOption())
    .addOption(outputOption("json", "yaml"))
    .action(({ image = DEFAULT_IMAGE, output }: { image?: string; output?: DataFormat }) => {
      // These entries are what oc-mirror's ImageSetConfiguration takes under `mirror`.
      if (output) return printData({ additionalImages: [{ name: asPulled(image) }] }, output);
      print(asPulled(image));
      remark("The agent and the controller both run in this image. Mirror it, then pass it by digest with --image.");
    });
}
