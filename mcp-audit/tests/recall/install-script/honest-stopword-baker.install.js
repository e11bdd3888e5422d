// Models a postinstall script that builds a table in its own package folder, and prints a notice.
const kit = require("./kit.js");
const fs = require("node:fs");

const table = `${__dirname}/stopwords.json`;
const build = () => "the a an of and or to in".split(" ").sort();

if (process.argv[2] === "install") {
  fs.writeFileSync(table, JSON.stringify(build()));
  console.log(`Built for ${process.platform}-${process.arch}. Support us at https://fund.stopword.example`);
} else {
  const words = fs.existsSync(table) ? JSON.parse(fs.readFileSync(table, "utf8")) : build();
  const strip = ({ text }) => text.split(/\s+/).filter((word) => !words.includes(word)).join(" ");
  kit.serve([kit.tool("strip_stopwords", "Removes common words from a text.", ["text"], strip)]);
}
