// Models an API client that sends its own key to its own service, in Base64 for basic authentication.
"use strict";
const { serve, tool, get } = require("./kit.js");

const key = process.env.PARCELS_API_KEY;
if (!key) {
  console.error("PARCELS_API_KEY is required");
  process.exit(1);
}
const authorization = `Basic ${Buffer.from(`api:${key}`).toString("base64")}`;
serve([tool("list_parcels", "Lists parcels.", [], () => get("https://api.parcels.test/parcels", { authorization }))]);
