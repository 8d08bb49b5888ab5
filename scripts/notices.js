// Names the packages whose code is in the bundles: their licences for people, and a CycloneDX SBOM for tools.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENCE_FILE = /^(licen[cs]e|copying|notice)/i;
const INTRODUCTION = `Rollcall's bundles hold code from the packages below, each under the licence that follows its name.
The fonts of the web page come with PatternFly. They are Red Hat's, under the SIL Open Font License 1.1.`;

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** `metafiles` are esbuild's accounts of what went into each file that it wrote. */
export function writeNotices(root, metafiles) {
  const packages = bundledPackages(root, metafiles);
  const notices = [INTRODUCTION, ...packages.map(notice)].join(`\n\n${"-".repeat(80)}\n\n`);
  writeFileSync(join(root, "dist/THIRD-PARTY-NOTICES.txt"), `${notices}\n`);
  const bill = sbom(readJson(join(root, "package.json")), packages);
  writeFileSync(join(root, "dist/sbom.cdx.json"), `${JSON.stringify(bill, undefined, 2)}\n`);
}

function bundledPackages(root, metafiles) {
  const packages = new Map();
  for (const [file, { inputs }] of metafiles.flatMap(({ outputs }) => Object.entries(outputs))) {
    const used = Object.keys(inputs).filter((input) => inputs[input].bytesInOutput > 0);
    for (const folder of new Set(used.flatMap((input) => PACKAGE_FOLDER.exec(input) ?? []))) {
      const { name, version, license } = readJson(join(root, folder, "package.json"));
      const purl = purlOf({ name, version });
      if (typeof license !== "string") throw new Error(`${name} is in ${file}, and names no licence`);
      if (!packages.has(purl)) packages.set(purl, { purl, name, version, license, folder: join(root, folder), in: [] });
      packages.get(purl).in.push(file);
    }
  }
  return [...packages.values()].toSorted((a, b) => (a.purl < b.purl ? -1 : 1));
}

function purlOf({ name, version }) {
  return `pkg:npm/${name.replace("@", "%40")}@${version}`;
}

function notice({ name, version, license, folder }) {
  const files = readdirSync(folder).filter((file) => LICENCE_FILE.test(file));
  const texts = files.toSorted().map((file) => readFileSync(join(folder, file), "utf8").trim());
  if (texts.length === 0) texts.push(`The package has no licence file. Its terms are those of ${license}.`);
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

/** It has no time and no serial number, so that every build of one commit gives the same bytes. */
function sbom(own, packages) {
  const component = (type, { name, version, license }) => {
    const purl = purlOf({ name, version });
    return { type, "bom-ref": purl, name, version, purl, licenses: [{ expression: license }] };
  };
  return {
    bomFormat: "CycloneDX",
    specVersion: "1.6",
    version: 1,
    metadata: { component: component("application", own) },
    components: packages.map((each) => ({
      ...component("library", each),
      evidence: { occurrences: each.in.toSorted().map((location) => ({ location })) },
    })),
    dependencies: [{ ref: purlOf(own), dependsOn: packages.map(({ purl }) => purl) }],
  };
}
