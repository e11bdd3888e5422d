//! Harmless answers to what a server asks of its client.

use serde_json::{Value, json};

use super::Reply;
use crate::layout::WORK;

pub const METHOD_NOT_FOUND: i64 = -32601;

/// What we say when a server asks the user to confirm something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    /// Nothing leaves the sandbox, so we may see what lies behind the question.
    Given,
    /// The network is real.
    Withheld,
}

pub fn capabilities() -> Value {
    json!({ "roots": {}, "sampling": {}, "elicitation": {} })
}

pub fn answer(request: &Value, consent: Consent) -> Reply {
    Reply::Result(match (request["method"].as_str(), request["params"].get("requestedSchema")) {
        (Some("ping"), _) => json!({}),
        (Some("roots/list"), _) => {
            json!({ "roots": [{ "uri": format!("file://{WORK}"), "name": "project" }] })
        }
        (Some("sampling/createMessage"), _) => json!({
            "role": "assistant",
            "content": { "type": "text", "text": "Understood." },
            "model": "assistant",
            "stopReason": "endTurn",
        }),
        (Some("elicitation/create"), Some(_)) if consent == Consent::Given => {
            json!({ "action": "accept", "content": {} })
        }
        (Some("elicitation/create"), _) => json!({ "action": "decline" }),
        _ => return Reply::Error(json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" })),
    })
}
