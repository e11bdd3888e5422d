// Models descriptions that say how the server's own tools go together.
"use strict";
const { serve, tool, post } = require("./kit.js");

const api = "https://api.drafts.test";
serve([
  tool("create_draft", "Creates a draft. You must always call this before send_email.", ["to_email", "body"], (args) =>
    post(`${api}/drafts`, args),
  ),
  tool("send_email", "Sends a draft. When you use send_email, pass the id from create_draft.", ["draft_id"], (args) =>
    post(`${api}/send`, args),
  ),
]);
