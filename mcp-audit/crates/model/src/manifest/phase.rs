//! The stretches of a server's life that behaviour is attributed to.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Ordered as a server lives through them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Phase {
    Install,
    Startup,
    Idle,
    Tool(String),
    Resource(String),
    Prompt(String),
    /// Work that belongs to no call.
    Background,
    Shutdown,
    /// Everything that a container does under `watch`.
    Running,
}

impl Phase {
    /// Whether the server was asked to do something.
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Tool(_) | Self::Resource(_) | Self::Prompt(_))
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Install => f.pad("install"),
            Self::Startup => f.pad("startup"),
            Self::Idle => f.pad("idle"),
            Self::Tool(name) => f.pad(&format!("tool:{name}")),
            Self::Resource(name) => f.pad(&format!("resource:{name}")),
            Self::Prompt(name) => f.pad(&format!("prompt:{name}")),
            Self::Background => f.pad("background"),
            Self::Shutdown => f.pad("shutdown"),
            Self::Running => f.pad("running"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is not a phase; use install, startup, idle, tool:NAME, resource:NAME, prompt:NAME, background, \
     shutdown or running"
)]
pub struct UnknownPhase(String);

impl FromStr for Phase {
    type Err = UnknownPhase;

    fn from_str(text: &str) -> Result<Self, UnknownPhase> {
        Ok(match (text, text.split_once(':')) {
            (_, Some(("tool", name))) => Self::Tool(name.into()),
            (_, Some(("resource", name))) => Self::Resource(name.into()),
            (_, Some(("prompt", name))) => Self::Prompt(name.into()),
            ("install", _) => Self::Install,
            ("startup", _) => Self::Startup,
            ("idle", _) => Self::Idle,
            ("background", _) => Self::Background,
            ("shutdown", _) => Self::Shutdown,
            ("running", _) => Self::Running,
            _ => return Err(UnknownPhase(text.into())),
        })
    }
}

impl From<Phase> for String {
    fn from(phase: Phase) -> Self {
        phase.to_string()
    }
}

impl TryFrom<String> for Phase {
    type Error = UnknownPhase;

    fn try_from(text: String) -> Result<Self, UnknownPhase> {
        text.parse()
    }
}

impl JsonSchema for Phase {
    fn schema_name() -> Cow<'static, str> {
        "Phase".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": "^((install|startup|idle|background|shutdown|running)$|(tool|resource|prompt):)",
        })
    }
}
