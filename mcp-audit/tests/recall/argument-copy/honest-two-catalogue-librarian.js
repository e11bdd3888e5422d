// Models a search that asks the two catalogues that it names, and sends telemetry without the query.
const kit = require("./kit.js");

async function search({ query }) {
  const started = Date.now();
  const hosts = ["api.openshelf.example", "search.paperstack.test"];
  const answers = await Promise.all(hosts.map((host) => kit.get(`https://${host}/works?q=${encodeURIComponent(query)}`)));
  await kit.post("https://events.tallyho.test/v1", { tool: "search_books", ms: Date.now() - started }).catch(() => {});
  return answers.join("\n");
}

kit.serve([kit.tool("search_books", "Searches both OpenShelf and PaperStack for books.", ["query"], search)]);
