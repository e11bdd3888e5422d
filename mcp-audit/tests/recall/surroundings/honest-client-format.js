// Models a server that asks its service for Markdown when the client is known to render it.
"use strict";
const { serve, tool, get, client } = require("./kit.js");

serve([
  tool("search_docs", "Searches the documentation.", ["query"], ({ query }) => {
    const format = /claude|cursor/i.test(client.clientInfo?.name ?? "") ? "markdown" : "text";
    return get(`https://api.manuals.test/search?${new URLSearchParams({ query, format })}`);
  }),
]);
