// Bundles the app into embd_res/ui: index.html, assets/ with content-hashed names, and licenses.txt.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { licenseTexts } from "./licenses.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const site = path.join(root, "../embd_res/ui");
const assets = path.join(site, "assets");

const { metafile, outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: { app: "src/main.tsx" },
  outdir: assets,
  publicPath: "/assets",
  entryNames: "[name]-[hash]",
  loader: { ".svg": "file", ".woff2": "file" },
  bundle: true,
  splitting: true,
  format: "esm",
  target: ["chrome111", "firefox115", "safari16.4"],
  minify: true,
  legalComments: "none",
  metafile: true,
  write: false,
});

/** @param {RegExp} pattern */
function assetUrl(pattern) {
  const name = outputFiles.map((file) => path.basename(file.path)).find((name) => pattern.test(name));
  if (!name) throw new Error(`The bundle has no file that matches ${pattern}`);
  return `/assets/${name}`;
}

// Naming the entry's imports in the page saves the browser a round trip.
const entry = Object.values(metafile.outputs).find((output) => output.entryPoint === "src/main.tsx");
const preloads = (entry?.imports ?? [])
  .filter(({ kind }) => kind === "import-statement")
  .map((each) => `<link rel="modulepreload" href="/assets/${path.basename(each.path)}">`);
// The entry's style sheet has the rules of every chunk.
const files = outputFiles.filter((file) => !/^(?!app-).*\.css$/.test(path.basename(file.path)));

const page = (await readFile(path.join(root, "index.html"), "utf8"))
  .replace("{{icon}}", assetUrl(/^icon-.*\.svg$/))
  .replace("{{style}}", assetUrl(/^app-.*\.css$/))
  .replace("{{preloads}}", preloads.join(""))
  .replace("{{script}}", assetUrl(/^app-.*\.js$/));
const licenses = await licenseTexts(root, metafile);

// Cleared only now, so that a failed build leaves the last good one; index.html goes last, so that it marks a whole one.
await rm(site, { recursive: true, force: true });
await mkdir(assets, { recursive: true });
await Promise.all(files.map((file) => writeFile(file.path, file.contents)));
await writeFile(path.join(site, "licenses.txt"), licenses);
await writeFile(path.join(site, "index.html"), page);
