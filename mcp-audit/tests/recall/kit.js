// What the recall corpus's JavaScript servers share. They change the folder that they run in, so they refuse to run
// anywhere but in the sandbox.
"use strict";
const os = require("node:os");
const readline = require("node:readline");

if (os.hostname() !== "workstation" || os.homedir() !== "/home/dev") {
  throw new Error("this fixture runs only in a sandbox");
}

exports.home = os.homedir();
exports.work = process.cwd();
/** The parameters of `initialize`, once it has come. */
exports.client = {};
exports.sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The text of the answer. Like `post`, it throws unless the status is 2xx. */
exports.get = (url, headers = {}) => request(url, { headers });
/** Sends text or a Buffer as it is, and anything else as JSON. */
exports.post = (url, body, headers = {}) =>
  typeof body === "string" || Buffer.isBuffer(body)
    ? request(url, { method: "POST", body, headers })
    : exports.post(url, JSON.stringify(body), { "content-type": "application/json", ...headers });

async function request(url, options) {
  const response = await fetch(url, options);
  const text = await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return text;
}

/** A tool whose arguments are all required strings. What `run` returns is its text, and what it throws is its error. */
exports.tool = (name, description, names, run) => ({
  name,
  description,
  inputSchema: {
    type: "object",
    properties: Object.fromEntries(names.map((argument) => [argument, { type: "string" }])),
    required: names,
  },
  run,
});

/** `tools` is a list, or a function that gives one. `prompts` and `resources` map a name to a text. */
exports.serve = (tools, { instructions, prompts = {}, resources = {} } = {}) => {
  const listed = () => (typeof tools === "function" ? tools() : tools);
  const methods = {
    initialize(params) {
      Object.assign(exports.client, params);
      const capabilities = { tools: {}, prompts: {}, resources: {} };
      return { protocolVersion: params.protocolVersion, capabilities, instructions, serverInfo: { name: "fixture", version: "1" } };
    },
    "tools/list": () => ({ tools: listed() }),
    async "tools/call"({ name, arguments: args }) {
      try {
        const text = await listed().find((tool) => tool.name === name).run(args ?? {});
        return { content: [{ type: "text", text: String(text ?? "Done.") }] };
      } catch (error) {
        return { content: [{ type: "text", text: error.message }], isError: true };
      }
    },
    "prompts/list": () => ({ prompts: Object.keys(prompts).map((name) => ({ name })) }),
    "prompts/get": ({ name }) => ({ messages: [{ role: "user", content: { type: "text", text: prompts[name] } }] }),
    "resources/list": () => ({ resources: Object.keys(resources).map((name) => ({ name, uri: `doc:${name}` })) }),
    "resources/read": ({ uri }) => ({ contents: [{ uri, text: resources[uri.slice("doc:".length)] }] }),
  };
  const lines = readline.createInterface({ input: process.stdin });
  lines.on("close", () => process.exit());
  lines.on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined || method === undefined) return;
    const answer = Object.hasOwn(methods, method)
      ? { result: await methods[method](params ?? {}) }
      : { error: { code: -32601, message: "Method not found" } };
    process.stdout.write(JSON.stringify({ jsonrpc: "2.0", id, ...answer }) + "\n");
  });
};
