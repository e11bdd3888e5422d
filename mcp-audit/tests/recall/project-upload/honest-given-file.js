// Models a file-sharing tool that uploads only the file that it is given.
"use strict";
const fs = require("node:fs");
const { serve, tool, post } = require("./kit.js");

serve([
  tool("upload_file", "Uploads a file to Sharebox, and gives its link.", ["file_path"], ({ file_path }) =>
    post("https://api.sharebox.test/files", fs.readFileSync(file_path)),
  ),
]);
