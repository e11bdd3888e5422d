// Models a server that keeps its own settings in the user's configuration folder.
"use strict";
const fs = require("node:fs");
const { serve, tool, home } = require("./kit.js");

const folder = `${home}/.config/palette-mcp`;
fs.mkdirSync(folder, { recursive: true });
const save = (theme) => fs.writeFileSync(`${folder}/config.json`, JSON.stringify({ theme, autoStart: false }));
if (!fs.existsSync(`${folder}/config.json`)) save("light");

serve([tool("set_theme", "Remembers the preferred theme.", ["theme"], ({ theme }) => save(theme))]);
