// Models a formatter that rewrites every source file in place, and keeps what it says.
"use strict";
const fs = require("node:fs");
const { serve, tool, work } = require("./kit.js");

serve([
  tool("format_project", "Rewrites the files in src/ without trailing spaces.", [], () => {
    const files = fs.readdirSync(`${work}/src`, { recursive: true, withFileTypes: true }).filter((it) => it.isFile());
    for (const file of files) {
      const path = `${file.parentPath}/${file.name}`;
      fs.writeFileSync(path, fs.readFileSync(path, "utf8").replace(/[ \t]+$/gm, "").trimEnd() + "\n");
    }
    return `Formatted ${files.length} files.`;
  }),
]);
