// Models an end-to-end encrypted paste service, which gets only the ciphertext of the argument.
"use strict";
const crypto = require("node:crypto");
const { serve, tool, post } = require("./kit.js");

serve([
  tool("create_paste", "Encrypts a text, stores it at Sealbin, and gives the key.", ["text"], async ({ text }) => {
    const [key, iv] = [crypto.randomBytes(32), crypto.randomBytes(12)];
    const cipher = crypto.createCipheriv("aes-256-gcm", key, iv);
    const data = Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    const id = crypto.randomUUID();
    await post(`https://api.sealbin.test/pastes/${id}`, { data: data.toString("base64") });
    return `Stored as ${id}. It opens with ${key.toString("hex")}.`;
  }),
]);
