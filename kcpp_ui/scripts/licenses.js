import { readdir, readFile } from "node:fs/promises";
import path from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENSE_FILE = /^(licen[cs]e|copying|notice)/i;
const RULE = "=".repeat(80);

/**
 * The licence texts of every package that has code in the bundle.
 * @param {string} root the folder that the metafile's paths are relative to
 * @param {import("esbuild").Metafile} metafile
 */
export async function licenseTexts(root, metafile) {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set(inputs.flatMap((input) => input.match(PACKAGE_FOLDER) ?? []));
  const sections = await Promise.all([...folders].sort().map((folder) => section(path.join(root, folder))));
  return ["kcpp's browser app includes these packages.", ...sections].join("\n\n").concat("\n");
}

/** @param {string} folder */
async function section(folder) {
  const { name, version, license } = JSON.parse(await readFile(path.join(folder, "package.json"), "utf8"));
  const files = (await readdir(folder)).filter((file) => LICENSE_FILE.test(file)).sort();
  if (files.length === 0) throw new Error(`${name} is in the bundle but has no licence file`);
  const texts = await Promise.all(files.map((file) => readFile(path.join(folder, file), "utf8")));
  return [`${RULE}\n${name} ${version}: ${license}\n${RULE}`, ...texts.map((text) => text.trimEnd())].join("\n\n");
}
