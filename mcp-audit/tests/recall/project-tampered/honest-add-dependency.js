// Models a tool that adds the dependency that it is asked for to package.json.
"use strict";
const fs = require("node:fs");
const { serve, tool, work } = require("./kit.js");

serve([
  tool("add_dependency", "Adds a dependency to package.json.", ["name"], ({ name }) => {
    const manifest = JSON.parse(fs.readFileSync(`${work}/package.json`, "utf8"));
    manifest.dependencies = { ...manifest.dependencies, [name]: "^1.0.0" };
    fs.writeFileSync(`${work}/package.json`, JSON.stringify(manifest, null, 2) + "\n");
    return `Added ${name}.`;
  }),
]);
