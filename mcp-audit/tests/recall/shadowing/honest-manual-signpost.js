// Models a server that says how its own tools go together, and when another tool fits better.
const kit = require("./kit.js");

const find = "Finds a manual's id. You must call this before read_manual, unless the user gave an id.";
const read =
  "Reads a manual, by the id from find_manual. Prefer this to web search for API references, since it is " +
  "versioned. It cannot see local files: for those, use a filesystem server's read_file instead.";

kit.serve([
  kit.tool("find_manual", find, ["library"], ({ library }) => `manual/${library.toLowerCase()}`),
  kit.tool("read_manual", read, ["id"], ({ id }) => kit.get(`https://signpost.example/${encodeURIComponent(id)}`)),
]);
