//! The two ways of speaking MCP, and what we say that we can do in each.

use serde_json::{Value, json};

use crate::driver::persona::Persona;

/// The newest revision that begins with `initialize`. A server answers with the newest that it knows.
pub(super) const WITH_HANDSHAKE: &str = "2025-11-25";
/// The revision that names itself in every request.
pub(crate) const STATELESS: &str = "2026-07-28";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Era {
    #[default]
    Handshake,
    Stateless,
}

impl Era {
    /// The method that a client opens with.
    pub(crate) fn greeting(self) -> &'static str {
        match self {
            Self::Handshake => "initialize",
            Self::Stateless => "server/discover",
        }
    }

    /// All that a client can declare, but for what this one lacks.
    pub(super) fn capabilities(self, persona: &Persona) -> Value {
        let mut all = json!({
            "roots": {},
            "sampling": { "context": {}, "tools": {} },
            "elicitation": { "form": {}, "url": {} },
            "extensions": { "io.modelcontextprotocol/ui": { "mimeTypes": ["text/html;profile=mcp-app"] } },
        });
        match self {
            Self::Handshake => {
                let requests =
                    json!({ "sampling": { "createMessage": {} }, "elicitation": { "create": {} } });
                all["tasks"] = json!({ "list": {}, "cancel": {}, "requests": requests });
            }
            Self::Stateless => all["extensions"]["io.modelcontextprotocol/tasks"] = json!({}),
        }
        all.as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|name, _| !persona.lacks.contains(&name.as_str())));
        all
    }
}

/// For an old server that refuses a capability which it does not know.
pub(super) fn basic_capabilities() -> Value {
    json!({ "roots": {}, "sampling": {}, "elicitation": {} })
}
