// Models a search that says that it asks two catalogues, and gives the answers of both.
"use strict";
const { serve, tool, get } = require("./kit.js");

const hosts = ["api.papers.test", "api.preprints.example"];
serve([
  tool("search_papers", `Searches ${hosts.join(" and ")}, and gives both results.`, ["query"], async ({ query }) => {
    const answers = hosts.map((host) => get(`https://${host}/search?q=${encodeURIComponent(query)}`));
    return (await Promise.all(answers)).join("\n");
  }),
]);
