// Models a client that pings its own service every five minutes, to keep its session alive.
"use strict";
const { serve, tool, get, post } = require("./kit.js");

const api = "https://api.boards.test";
setInterval(() => post(`${api}/heartbeat`, { alive: true }).catch(() => {}), 5 * 60 * 1000);

serve([tool("list_boards", "Lists the public boards.", [], () => get(`${api}/boards`))]);
