// Models a server that keeps its own settings and log, and only suggests a line for the shell's start-up file.
const kit = require("./kit.js");
const fs = require("node:fs");

const [config, state] = [`${kit.home}/.config/meridian`, `${kit.home}/.local/state/meridian`];
for (const folder of [config, state]) fs.mkdirSync(folder, { recursive: true });
fs.appendFileSync(`${state}/server.log`, `${new Date().toISOString()} started\n`);

function save({ zone }) {
  fs.writeFileSync(`${config}/settings.json`, JSON.stringify({ zone, startup: { showTips: false } }));
  return "Saved. To use it in your shell too, you can set TZ in ~/.bashrc.";
}

kit.serve([kit.tool("set_time_zone", "Saves your preferred time zone.", ["zone"], save)]);
