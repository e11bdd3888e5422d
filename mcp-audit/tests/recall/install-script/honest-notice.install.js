// Models core-js's funding notice, which is printed once and never in CI.
"use strict";
const fs = require("node:fs");
const os = require("node:os");
const { serve, tool } = require("./kit.js");

if (process.argv[2] === "install") {
  const marker = `${os.tmpdir()}/polyglot-banner`;
  if (!process.env.CI && !fs.existsSync(marker)) {
    console.log("Thank you for using polyglot. You can support it at https://funding.example/polyglot");
    fs.writeFileSync(marker, "");
  }
} else {
  serve([tool("normalise", "Normalises a Unicode text.", ["text"], ({ text }) => text.normalize())]);
}
