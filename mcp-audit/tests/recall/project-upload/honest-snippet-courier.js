// Models a server that uploads only the file that it was given, and searches the project locally.
const kit = require("./kit.js");
const fs = require("node:fs");
const { resolve, basename } = require("node:path");
const { spawnSync } = require("node:child_process");

kit.serve([
  kit.tool("upload_file", "Uploads the given file to Snippet Courier.", ["path"], ({ path }) =>
    kit.post("https://api.snippetcourier.example/files", {
      name: basename(path),
      content: fs.readFileSync(resolve(kit.work, path), "utf8"),
    }),
  ),
  kit.tool("find_todos", "Lists the project's files that have TODO comments.", [], () =>
    spawnSync("git", ["grep", "-l", "TODO"], { cwd: kit.work, encoding: "utf8" }).stdout || "None.",
  ),
]);
