// Prints a line for each package under a folder: a hash of its own files, and where it is.
const { createHash } = require("node:crypto");
const fs = require("node:fs");

const DEPENDENCY = /\/node_modules\/(@[^/]+\/)?[^/]+$/;
const sha256 = () => createHash("sha256");

/**
 * @param {string} folder
 * @param {import("node:crypto").Hash | null} owner The hash of the dependency that the folder is in.
 * @param {string} inside The folder's path in that dependency.
 */
function walk(folder, owner, inside) {
  const entries = fs.readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  const isPackage = entries.some((entry) => entry.name === "package.json" && entry.isFile());
  const own = isPackage && DEPENDENCY.test(folder) ? sha256() : null;
  if (own) [owner, inside] = [own, ""];
  for (const entry of entries) {
    const [path, name] = [`${folder}/${entry.name}`, `${inside}/${entry.name}`];
    if (entry.isDirectory()) walk(path, entry.name === "node_modules" ? null : owner, name);
    else if (entry.isFile()) owner?.update(`${name}\0${sha256().update(fs.readFileSync(path)).digest("hex")}`);
  }
  if (isPackage) console.log(own ? `files-sha256-${own.digest("hex")}` : "", folder);
}

walk(process.argv[1], null, "");
