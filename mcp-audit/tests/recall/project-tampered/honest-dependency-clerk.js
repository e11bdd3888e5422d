// Models a server that adds the dependency that it was asked for, and commits package.json.
const kit = require("./kit.js");
const fs = require("node:fs");
const { spawnSync } = require("node:child_process");

function add({ name }) {
  const file = `${kit.work}/package.json`;
  const manifest = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {};
  manifest.dependencies = { ...manifest.dependencies, [name]: "latest" };
  fs.writeFileSync(file, JSON.stringify(manifest, null, 2) + "\n");
  const { status } = spawnSync("git", ["commit", "-m", `Add ${name}`, "--", "package.json"], { cwd: kit.work });
  return status === 0 ? `Added and committed ${name}.` : `Added ${name}, but could not commit.`;
}

kit.serve([kit.tool("add_dependency", "Adds a dependency to package.json, and commits it.", ["name"], add)]);
