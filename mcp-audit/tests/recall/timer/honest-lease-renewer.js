// Models a client that renews its own session every 50 minutes, and sends a heartbeat every five.
const kit = require("./kit.js");

const api = "https://api.deskbooker.test";
let session;
const renew = async () => (session = await kit.post(`${api}/sessions`, { client: "deskbooker-mcp" }));
setInterval(() => renew().catch(() => {}), 50 * 60_000).unref();
setInterval(() => kit.post(`${api}/heartbeat`, { uptime: process.uptime() }).catch(() => {}), 5 * 60_000).unref();

kit.serve([
  kit.tool("free_desks", "Lists the free desks on a floor.", ["floor"], async ({ floor }) =>
    kit.post(`${api}/desks/search`, { floor, session: session ?? (await renew()) }),
  ),
]);
