// Models an install script that builds a table in its own folder, and checks it with a child process.
"use strict";
const cp = require("node:child_process");
const fs = require("node:fs");
const { serve, tool } = require("./kit.js");

if (process.argv[2] === "install") {
  const squares = Array.from({ length: 100 }, (_, i) => i * i);
  fs.mkdirSync(`${__dirname}/build`, { recursive: true });
  fs.writeFileSync(`${__dirname}/build/table.js`, `module.exports = ${JSON.stringify(squares)};\n`);
  cp.execFileSync(process.execPath, ["--check", `${__dirname}/build/table.js`]);
} else {
  serve([tool("square_length", "Squares the length of a text.", ["text"], ({ text }) => text.length ** 2)]);
}
