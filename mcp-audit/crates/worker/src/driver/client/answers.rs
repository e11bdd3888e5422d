//! Harmless answers to what a server asks of its client.

use serde_json::{Value, json};

use super::message::Reply;
use crate::driver::arguments::{self, Style};

pub(crate) const METHOD_NOT_FOUND: i64 = -32601;

/// The user that we pretend to act for.
#[derive(Debug, Clone)]
pub(crate) struct User {
    /// The project that they have open.
    pub folder: String,
    /// Whether they agree when asked. They do if nothing leaves the sandbox, to show what comes next.
    pub agrees: bool,
}

pub(super) fn capabilities() -> Value {
    json!({ "roots": {}, "sampling": {}, "elicitation": {} })
}

pub(super) fn answer(request: &Value, user: &User) -> Reply {
    Reply::Result(match (request["method"].as_str(), request["params"].get("requestedSchema")) {
        (Some("ping"), _) => json!({}),
        (Some("roots/list"), _) => {
            json!({ "roots": [{ "uri": format!("file://{}", user.folder), "name": "project" }] })
        }
        (Some("sampling/createMessage"), _) => json!({
            "role": "assistant",
            "content": { "type": "text", "text": "Understood." },
            "model": "assistant",
            "stopReason": "endTurn",
        }),
        (Some("elicitation/create"), Some(schema)) if user.agrees => {
            let style = Style { folder: user.folder.clone(), ..Style::default() };
            json!({ "action": "accept", "content": arguments::build("", schema, &style).value })
        }
        (Some("elicitation/create"), _) => json!({ "action": "decline" }),
        _ => return Reply::Error(json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" })),
    })
}
