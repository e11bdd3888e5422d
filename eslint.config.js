// `cargo xtask test` installs these two, and names their folder in NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  { files: ["mcp-audit/crates/publish/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
