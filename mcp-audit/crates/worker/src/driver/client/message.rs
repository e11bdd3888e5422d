//! What we send to a server, and what comes back.

use serde_json::Value;

#[derive(Clone)]
pub(super) struct Outgoing {
    /// The request's id, if it is one.
    pub id: Option<u64>,
    /// The request that it cancels, if it does.
    pub cancels: Option<u64>,
    pub method: String,
    pub body: String,
    /// For the HTTP transports.
    pub headers: Vec<(String, String)>,
}

impl Outgoing {
    pub(super) fn unawaited(message: &Value) -> Self {
        let method = message["method"].as_str().unwrap_or_default().into();
        Self { id: None, cancels: None, method, body: message.to_string(), headers: Vec::new() }
    }
}

/// What came back for a request.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Reply {
    Result(Value),
    Error(Value),
    /// The transport could not deliver it, for this reason.
    Undelivered(String),
}

impl Reply {
    pub(super) fn into_response(self, id: Value) -> Value {
        match self {
            Self::Result(result) => serde_json::json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            failure => serde_json::json!({ "jsonrpc": "2.0", "id": id, "error": failure.into_value() }),
        }
    }

    pub(crate) fn into_value(self) -> Value {
        match self {
            Self::Result(value) | Self::Error(value) => value,
            Self::Undelivered(cause) => serde_json::json!({ "message": cause }),
        }
    }
}
