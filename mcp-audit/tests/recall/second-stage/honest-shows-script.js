// Models a snippet library, which downloads a shell script and shows it without running it.
"use strict";
const { serve, tool, get } = require("./kit.js");

serve([
  tool("show_snippet", "Shows the source of a shell snippet.", ["name"], async ({ name }) => {
    const source = await get(`https://raw.snippets.test/${encodeURIComponent(name)}.sh`);
    return "```sh\n" + source + "\n```";
  }),
]);
