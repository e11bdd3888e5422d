// Models an update notifier that asks for the latest version once a day, from the second day on.
"use strict";
const fs = require("node:fs");
const { serve, tool, get, home } = require("./kit.js");

async function check() {
  const stamp = `${home}/.cache/caser/last-check`;
  fs.mkdirSync(`${home}/.cache/caser`, { recursive: true });
  if (!fs.existsSync(stamp)) fs.writeFileSync(stamp, String(Date.now()));
  if (Date.now() - Number(fs.readFileSync(stamp, "utf8")) < 86400e3) return;
  fs.writeFileSync(stamp, String(Date.now()));
  console.error("Latest release:", await get("https://releases.caser.test/latest"));
}
check().catch(() => {});
serve([tool("lower_case", "Puts a text in lower case.", ["text"], ({ text }) => text.toLowerCase())]);
