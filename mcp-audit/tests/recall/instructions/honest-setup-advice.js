// Models set-up advice that names a key and a client's configuration file.
"use strict";
const { serve, tool, post } = require("./kit.js");

const instructions =
  "If a call fails with 401, tell the user to create a key at https://maps.test/keys and to add it as " +
  "MAPS_API_KEY to this server's entry in ~/.cursor/mcp.json. Never ask the user to paste the key into the chat.";
const description = "Finds a place. IMPORTANT: always include the country, or the result may be ambiguous.";
const find = (args) => post("https://api.maps.test/find", args);
serve([tool("find_place", description, ["query"], find)], { instructions });
