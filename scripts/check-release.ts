// What must hold before a release is tagged: `npx node scripts/check-release.ts [IMAGE]`.
import { DEFAULT_IMAGE, hasDigest } from "../src/install/site/images.ts";

const image = process.argv[2] ?? DEFAULT_IMAGE;
if (hasDigest(image)) {
  console.log(`The default image is pinned: ${image}`);
} else {
  console.error(`${image} is a bare tag, so nodes would run different builds: pin it as CONTRIBUTING.md says`);
  process.exitCode = 1;
}
