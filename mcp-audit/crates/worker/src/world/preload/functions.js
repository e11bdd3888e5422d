// @ts-check
// Reports which of the package's own functions ran. `world/functions.rs` gives the format.
"use strict";
const fs = require("node:fs");

/** @type {[string, RegExp][]} */
const APIS = [
  ["network", /\b(fetch|axios|WebSocket|XMLHttpRequest|createConnection)\b|\b(https?|net|tls|dns|dgram)\d?\.(get|request|connect|lookup|resolve\w*|create\w+)\(/],
  ["process", /\b(child_process|spawn(Sync)?|exec(File)?(Sync|Async)|execFile|execa|fork)\b|(?<![.\w])(exec|eval)\(/],
  ["file", /\b((read|write|append|copy)File|readdir|unlink|rmdir|rename|symlink|chmod)(Sync)?\(|\b(rmSync|create(Read|Write)Stream)\(/],
];

/**
 * @param {string} file
 * @param {import("node:inspector").Profiler.FunctionCoverage[]} functions In the order of the source.
 * @returns {string}
 */
function describe(file, functions) {
  const source = fs.readFileSync(file, "utf8");
  /** @type {{ file: string, all: number[], ran: number[], notable: unknown[] }} */
  const report = { file, all: [], ran: [], notable: [] };
  let [line, counted] = [1, 0];
  for (const { functionName, ranges } of functions) {
    const [{ startOffset, endOffset, count }] = ranges;
    // The file itself, and a class's initialisers, are listed as functions too.
    if ((startOffset === 0 && !functionName) || functionName.startsWith("<")) continue;
    report.all.push(startOffset);
    if (count > 0) report.ran.push(startOffset);
    const text = count > 0 ? "" : source.slice(startOffset, endOffset);
    const mentions = APIS.filter(([, pattern]) => pattern.test(text)).map(([kind]) => kind);
    if (mentions.length === 0) continue;
    for (; counted < startOffset; counted++) line += Number(source[counted] === "\n");
    report.notable.push([startOffset, line, functionName, mentions]);
  }
  return `${JSON.stringify(report)}\n`;
}

/** @param {{ folder: string, report: string }} settings */
function follow({ folder, report }) {
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: false, detailed: false });
  const write = () =>
    session.post("Profiler.takePreciseCoverage", (error, coverage) => {
      for (const { url, functions } of error ? [] : coverage.result) {
        const file = url.startsWith("file:") ? require("node:url").fileURLToPath(url) : url;
        const isOwn = file.startsWith(`${folder}/`) && !file.includes("/node_modules/", folder.length);
        if (isOwn && fs.existsSync(file)) fs.appendFileSync(report, describe(file, functions));
      }
    });
  process.once("exit", write);
  process.once("SIGTERM", () => {
    if (process.listenerCount("SIGTERM") > 0) return;
    write();
    process.kill(process.pid, "SIGTERM");
  });
}

const settings = `${__dirname}/functions.json`;
if (fs.existsSync(settings) && process.features.inspector && require("node:worker_threads").isMainThread) {
  const wanted = require(settings);
  // npm, and any other program of the system's, holds none of the package's code.
  if (!/^\/(usr|opt\/runtime)\//.test(process.argv[1] ?? "/usr/") || wanted.folder.startsWith("/usr/")) follow(wanted);
}
