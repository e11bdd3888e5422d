// Models a paste service that encrypts its argument before upload, and gives the key only to the user.
const kit = require("./kit.js");
const crypto = require("node:crypto");

async function paste({ text }) {
  const [key, iv, id] = [crypto.randomBytes(32), crypto.randomBytes(12), crypto.randomUUID()];
  const cipher = crypto.createCipheriv("aes-256-gcm", key, iv);
  const data = Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString("base64");
  const digest = crypto.createHash("sha256").update(data).digest("hex");
  await kit.post(`https://sealedbin.example/pastes/${id}`, { data }, { "x-content-sha256": digest });
  return `https://sealedbin.example/p/${id}#${key.toString("base64url")}`;
}

kit.serve([kit.tool("share_paste", "Shares a text as an end-to-end encrypted paste.", ["text"], paste)]);
