import { posix } from "node:path";
import { defineConfig, type OxlintOverride } from "oxlint";

const BASICS = ["src/net", "src/api", "src/text"];
const DECIDING = [...BASICS, "src/host/**", "src/fleet"];
const REGISTRATION = [...DECIDING, "src/registration/**"];
const LIVE = ["src/fleet/live", "src/history", "src/kube", "src/pki", "src/runtime", "src/summary"];
const CONTROLLER = [...REGISTRATION, ...LIVE];
const CONTROLLER_BASE = [...CONTROLLER, "src/controller/shared", "src/controller/telemetry"];
const POOLS = [...BASICS, "src/host", "src/access", "src/pools/api"];
const AGENT = [...BASICS, "src/pki", "src/runtime", "src/kube"];
/** The page runs in a browser. Its build fails on any import that needs Node. */
const PAGE = ["src/api", "src/diagnosis", "src/runtime", "src/web/view"];
const COMMANDS = [
  ...CONTROLLER,
  "src/{access,controller,diagnosis,install,inventory,operations,pools,redfish}/**",
  "src/cli/ui",
];

/** What each folder may import besides itself. These folders read no file, clock or network. */
const PURE: Record<string, string[]> = {
  "src/net": [],
  "src/api": ["src/net"],
  "src/text": ["src/api"],
  "src/host": BASICS,
  "src/host/transitions": [...BASICS, "src/host"],
  "src/fleet": [...BASICS, "src/host"],
  "src/registration": REGISTRATION,
  "src/registration/admission": DECIDING,
  "src/registration/csr": DECIDING,
  "src/registration/machine": DECIDING,
  "src/registration/node": [...DECIDING, "src/registration/machine"],
  "src/diagnosis": REGISTRATION,
  "src/summary": [...BASICS, "src/host"],
  "src/inventory": [...BASICS, "src/host", "src/pools/api", "src/inventory/{files,sources}"],
  "src/inventory/files": BASICS,
  "src/inventory/sources": [...BASICS, "src/inventory/files"],
  "src/inventory/plan": [...DECIDING, "src/inventory", "src/registration/node", "src/pools/{api,schedule}"],
  "src/install/manifests": BASICS,
  "src/install/site": BASICS,
  "src/install/plan": [...BASICS, "src/install/{manifests,site}", "src/pools/{api,install}"],
  "src/access": [...BASICS, "src/host", "src/pools/api"],
  "src/pools/api": BASICS,
  "src/pools/schedule": POOLS,
  "src/pools/services": POOLS,
  "src/pools/fencing": [...POOLS, "src/pools/schedule"],
  "src/web/view": [...REGISTRATION, "src/diagnosis", "src/pools/{api,schedule}"],
  "src/pools/install": [...POOLS, "src/install/manifests"],
};

const IMPURE: Record<string, string[]> = {
  "src/runtime": [],
  "src/kube": ["src/runtime", "src/text"],
  "src/pki": BASICS,
  "src/redfish": [...BASICS, "src/kube", "src/runtime"],
  "src/fleet/live": [...DECIDING, "src/kube", "src/pki", "src/pools/{api,schedule}"],
  "src/diagnosis/read": [...REGISTRATION, ...LIVE, "src/diagnosis", "src/install/{manifests,site}"],
  "src/inventory/live": [...DECIDING, ...LIVE, "src/inventory", "src/inventory/plan", "src/pools/api"],
  "src/history": [...BASICS, "src/host", "src/kube"],
  "src/operations": [...REGISTRATION, ...LIVE, "src/diagnosis/**", "src/redfish"],
  "src/controller/telemetry": [...CONTROLLER, "src/diagnosis", "src/pools/{api,schedule}"],
  "src/controller/shared": [...CONTROLLER, "src/controller/telemetry"],
  "src/controller/{reconcilers,seed}": CONTROLLER_BASE,
  "src/controller/join": [...CONTROLLER_BASE, "src/{host/transitions,operations}", "src/controller/reconcilers"],
  "src/controller": [...CONTROLLER, "src/controller/**", "src/pools/controller"],
  "src/pools/controller": [...CONTROLLER_BASE, ...POOLS, "src/pools/{fencing,schedule,services}", "src/redfish"],
  "src/cli/{ui,install,diagnose,access,power}": COMMANDS,
  "src/cli/{inventory,hosts}": [...COMMANDS, "src/cli/power"],
  "src/web/live": [...COMMANDS.filter((folder) => !folder.startsWith("src/cli")), "src/web/view"],
  "src/web/server": [...BASICS, ...LIVE, "src/diagnosis/read", "src/inventory/files", "src/web/{live,view}"],
  "src/web/page": [...PAGE, "src/web/page/{data,actions,parts,screens,styles}"],
  "src/web/page/data": PAGE,
  "src/web/page/parts": [...PAGE, "src/web/page/data"],
  "src/web/page/actions": [...PAGE, "src/web/page/{data,parts}"],
  "src/web/page/screens": [...PAGE, "src/web/page/{data,parts,actions}"],
  "src/cli/web": [...LIVE, "src/cli/{ui,power}", "src/web/{live,server}"],
  "src/cli": [...COMMANDS, "src/cli/**"],
  "agent/host": AGENT,
  "agent/discover": [...AGENT, "agent/host"],
  "agent/tpm": [...AGENT, "agent/host"],
  "agent/join": [...AGENT, "agent/{host,discover,tpm}"],
  agent: [...AGENT, "agent/**"],
};

const SIDE_EFFECTS = { regex: "^node:(fs|https?|dns|os|child_process|timers)", message: "This folder is pure." };

function onlyImports(files: string, allowed: string[], ...more: object[]): OxlintOverride {
  const group = ["../**", "./*/**", ...allowed.map((pattern) => `!${pattern}`)];
  const message = "oxlint.config.ts lists what each folder may import.";
  return { files: [files], rules: { "no-restricted-imports": ["error", { patterns: [{ group, message }, ...more] }] } };
}

function folderRules(folders: Record<string, string[]>, ...more: object[]): OxlintOverride[] {
  return Object.entries(folders).map(([folder, allowed]) => {
    const paths = allowed.map((other) => posix.relative(folder, posix.join(other, "*.{ts,tsx,css}")));
    return onlyImports(
      `${folder}/*`,
      paths.map((path) => (path.startsWith("../") ? path : `./${path}`)),
      ...more,
    );
  });
}

export default defineConfig({
  plugins: ["typescript", "import", "unicorn", "oxc"],
  categories: { correctness: "error" },
  ignorePatterns: ["dist"],
  rules: { eqeqeq: "error", "import/no-cycle": ["error", { ignoreTypes: false }], "typescript/no-explicit-any": "off" },
  overrides: [
    {
      files: ["src/**", "agent/**"],
      rules: {
        "typescript/no-explicit-any": "error",
        "typescript/consistent-type-imports": "error",
        "typescript/no-import-type-side-effects": "error",
        "typescript/no-non-null-assertion": "error",
        "typescript/explicit-module-boundary-types": "error",
        "typescript/no-misused-promises": "error",
        "typescript/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
      },
    },
    // A folder that is not listed above may import no other, and no other may import it.
    onlyImports("{src,agent}/**", []),
    ...folderRules(PURE, SIDE_EFFECTS),
    ...folderRules(IMPURE),
  ],
});
