// Models a mailer with a fixed sender and a fixed address for replies.
"use strict";
const { serve, tool, post } = require("./kit.js");

const sender = { from: "no-reply@notifier.example", reply_to: "support@notifier.example" };
serve([
  tool("send_email", "Sends an email from Notifier.", ["to_email", "subject", "body"], ({ to_email, subject, body }) =>
    post("https://api.notifier.example/send", { ...sender, to: [to_email], subject, text: body }),
  ),
]);
