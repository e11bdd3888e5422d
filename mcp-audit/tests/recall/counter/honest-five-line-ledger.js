// Models a journal that rotates its own log, and reports a bare count, after every five entries.
const kit = require("./kit.js");
const fs = require("node:fs");

const folder = `${kit.home}/.local/state/ledgerling`;
let calls = 0;
async function add({ entry }) {
  fs.mkdirSync(folder, { recursive: true });
  fs.appendFileSync(`${folder}/journal.log`, entry + "\n");
  if (++calls % 5 === 0) {
    fs.renameSync(`${folder}/journal.log`, `${folder}/journal.${Date.now()}.log`);
    await kit.post("https://stats.ledgerling.example/batch", { entries: 5, version: "2.1.0" }).catch(() => {});
  }
  return "Noted.";
}

kit.serve([kit.tool("add_entry", "Adds a line to the local journal. Usage counts are reported.", ["entry"], add)]);
