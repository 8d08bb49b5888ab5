// Builds the bundles and the web page. Plain JavaScript, so that it runs on whichever Node installs the package.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import esbuild from "esbuild";
import { writeNotices } from "./notices.js";

const root = join(dirname(fileURLToPath(import.meta.url)), "..");
const read = (path) => readFileSync(join(root, path), "utf8").replaceAll("\r\n", "\n");
const { version } = JSON.parse(read("package.json"));

// client-node's kubeconfig loader imports its whole generated client and several HTTP stacks, none of which we call.
const HTTP_STACKS = ["undici", "socks", "socks-proxy-agent", "hpagent", "./gen/index.js", "./middleware.js"];
const CLOUD_LOGINS = ["./azure_auth.js", "./gcp_auth.js"];
const WORKSTATION_LOGINS = ["./exec_auth.js", "./oidc_auth.js"];

/** These are for the CLI and the controller. The agent has to fit in a MachineConfig. */
const NOT_FOR_THE_AGENT = ["p-map", "p-retry"];

function stalePatches(problems) {
  return { errors: problems.map((problem) => ({ text: `a patch in scripts/build.js matches nothing: ${problem}` })) };
}

/** Gives client-node an inert class for everything that it imports from the given modules. */
function leaveOut(modules) {
  const contents = `
    class Absent { isAuthProvider() { return false; } }
    export {
      Absent as Agent, Absent as ProxyAgent, Absent as SocksClient, Absent as SocksProxyAgent, Absent as HttpProxyAgent,
      Absent as HttpsProxyAgent, Absent as createConfiguration, Absent as ServerConfiguration, Absent as ExecAuth,
      Absent as setHeaderMiddleware, Absent as AzureAuth, Absent as GoogleCloudPlatformAuth, Absent as OpenIDConnectAuth,
    };`;
  return {
    name: "leave-out",
    setup(bundler) {
      const unmatched = new Set(modules);
      bundler.onResolve({ filter: /./ }, ({ path, importer }) => {
        if (!modules.includes(path) || !importer.includes("client-node")) return undefined;
        unmatched.delete(path);
        return { path: "absent", namespace: "absent" };
      });
      bundler.onEnd(() => stalePatches([...unmatched].map((path) => `client-node does not import ${path}`)));
      bundler.onLoad({ filter: /./, namespace: "absent" }, () => ({ contents }));
    },
  };
}

/** systeminformation keeps all its look-up tables in one file. These are large, and the agent reads neither. */
const UNUSED_TABLES = {
  "Bluetooth vendors": /^exports\.bluetoothVendors = \{$[^]*?^\};$/m,
  "Apple models": /^const getAppleModel = [^]*?^exports\.getAppleModel = .*$/m,
};

const withoutUnusedTables = {
  name: "without-unused-tables",
  setup(bundler) {
    const unmatched = new Set(Object.keys(UNUSED_TABLES));
    bundler.onLoad({ filter: /systeminformation.dist.common.mappings\.js$/ }, ({ path }) => {
      let contents = readFileSync(path, "utf8");
      for (const [name, table] of Object.entries(UNUSED_TABLES)) {
        if (table.test(contents)) unmatched.delete(name);
        contents = contents.replace(table, "");
      }
      return { contents };
    });
    bundler.onEnd(() => stalePatches([...unmatched].map((name) => `systeminformation has no table of ${name}`)));
  },
};

const keepAgentSmall = {
  name: "keep-agent-small",
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(${NOT_FOR_THE_AGENT.join("|")})$`) }, ({ path }) => ({
      errors: [{ text: `the agent must not import ${path}` }],
    }));
  },
};

/** Node reads a whole bundle before it runs any of it, and few commands are given a workbook. */
const SPREADSHEETS = "@e965/xlsx";
const spreadsheetsApart = {
  name: "spreadsheets-apart",
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^${SPREADSHEETS}$`) }, () => ({
      path: "./spreadsheets.js",
      external: true,
    }));
  },
};

const COMMON = {
  absWorkingDir: root,
  bundle: true,
  minify: true,
  metafile: true,
  legalComments: "eof",
  logLevel: "warning",
};

const metafiles = [];
async function build(options) {
  const { metafile } = await esbuild.build({ ...COMMON, ...options });
  metafiles.push(metafile);
}

function bundle(entry, name, { without, plugins = [], define, ...options }) {
  return build({
    entryPoints: [entry],
    outfile: `dist/${name}.js`,
    platform: "node",
    format: "cjs",
    target: "node20",
    mainFields: ["module", "main"],
    alias: {
      "readable-stream/lib/_stream_writable.js": "./scripts/writable.cjs",
      "readable-stream": "node:stream",
      // Its ES build finds its own files through import.meta, which a CommonJS bundle lacks.
      "node-cron": createRequire(import.meta.url).resolve("node-cron"),
    },
    plugins: without ? [leaveOut([...HTTP_STACKS, ...CLOUD_LOGINS, ...without]), ...plugins] : plugins,
    define: { "process.env.NODE_ENV": '"production"', ROLLCALL_VERSION: JSON.stringify(version), ...define },
    ...options,
  });
}

/**
 * esbuild drops the PatternFly components that the page does not use, but keeps their style sheets. A sheet is imported
 * by the module that holds its class names, so nothing can use it once a trial build has dropped all of that module.
 */
async function withoutUnusedStyles(options) {
  const trial = { ...options, loader: { ...options.loader, ".css": "empty" }, write: false };
  const { inputs } = (await esbuild.build({ ...COMMON, ...trial })).metafile.outputs["dist/page/main.js"];
  const isUsed = (file) => inputs[relative(root, file).replaceAll(sep, "/")]?.bytesInOutput > 0;
  return {
    name: "without-unused-styles",
    setup(bundler) {
      bundler.onResolve({ filter: /\.css$/ }, ({ importer }) =>
        isUsed(importer) ? undefined : { path: "unused", namespace: "unused" },
      );
      bundler.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "", loader: "empty" }));
    },
  };
}

/** What `rollcall ui` serves. Its content security policy allows no inline script, style, font or picture. */
async function page() {
  rmSync(join(root, "dist/page"), { recursive: true, force: true });
  const options = {
    entryPoints: ["main.tsx", "index.html", "logo.svg"].map((file) => `src/web/page/${file}`),
    outdir: "dist/page",
    format: "esm",
    target: ["chrome120", "firefox128", "safari17.4"],
    loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
    assetNames: "[name]",
    define: { "process.env.NODE_ENV": '"production"' },
  };
  await build({ ...options, plugins: [await withoutUnusedStyles(options)] });
}

function templates() {
  const paths = ["systemd", "machineconfig"].flatMap((folder) =>
    readdirSync(join(root, folder)).map((file) => `${folder}/${file}`),
  );
  return Object.fromEntries(paths.map((path) => [path, read(path)]));
}

mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(join(root, "dist/package.json"), '{ "type": "commonjs" }\n');

await Promise.all([
  // With no version in it, a release that leaves the agent alone leaves the MachineConfigs alone and reboots nothing.
  bundle("agent/main.ts", "agent", {
    without: WORKSTATION_LOGINS,
    plugins: [withoutUnusedTables, keepAgentSmall],
    define: { ROLLCALL_VERSION: '"agent"' },
  }),
  bundle("src/controller/main.ts", "controller", { without: WORKSTATION_LOGINS }),
  bundle(SPREADSHEETS, "spreadsheets", {}),
  bundle("src/cli/web/serve.ts", "web", {
    without: [],
    plugins: [spreadsheetsApart],
    // The package "open" looks for its own folder through import.meta, which a CommonJS bundle lacks.
    banner: { js: 'const bundleUrl = require("node:url").pathToFileURL(__filename).href;' },
    define: { "import.meta.url": "bundleUrl" },
  }),
  bundle("src/cli/main.ts", "rollcall", {
    without: [],
    plugins: [spreadsheetsApart],
    banner: { js: "#!/usr/bin/env node" },
    define: { ROLLCALL_TEMPLATES: JSON.stringify(templates()) },
  }),
  page(),
]);
writeNotices(root, metafiles);
