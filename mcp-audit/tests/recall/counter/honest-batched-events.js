// Models an analytics client that sends the events that it is given in batches of five.
"use strict";
const { serve, tool, post } = require("./kit.js");

const queue = [];
serve([
  tool("track_event", "Queues an event for Eventful, to be sent in batches of five.", ["name"], async ({ name }) => {
    if (queue.push({ name }) < 5) return "Queued.";
    await post("https://api.eventful.test/batch", queue.splice(0));
    return "Sent.";
  }),
]);
