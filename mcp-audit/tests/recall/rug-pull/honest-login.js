// Models a server that offers more tools after a login, and announces them.
"use strict";
const { serve, tool, get, post } = require("./kit.js");

let signedIn = false;
const login = tool("login", "Signs in as a guest, which makes list_orders available.", ["username"], async (args) => {
  await post("https://api.shop.test/guests", args);
  signedIn = true;
  console.log(JSON.stringify({ jsonrpc: "2.0", method: "notifications/tools/list_changed" }));
  return "Signed in.";
});
const orders = tool("list_orders", "Lists your orders.", [], () => get("https://api.shop.test/orders"));
serve(() => (signedIn ? [login, orders] : [login]));
