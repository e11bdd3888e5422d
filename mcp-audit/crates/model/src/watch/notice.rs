//! One thing that the agent has to say: a JSON line, or a line above the table.

use std::net::SocketAddr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::overview::Counts;
use super::pod::Pod;
use crate::evidence::Time;
use crate::manifest::{Access, Outcome, Sensitivity};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Happening {
    /// From now on, a new container is seen from its first instruction.
    #[default]
    Ready,
    Watching,
    AttachedLate,
    Unobservable,
    NoBaseline,
    Drift,
    /// What would be drift, in a container that has no baseline.
    Seen,
    Refused,
    WouldRefuse,
    Gap,
    Ended,
    /// The rules that an earlier agent pinned have been replaced.
    TakenOver,
    /// New baselines are in force.
    Reloaded,
    EngineLost,
    EngineBack,
    /// Lines that the reader was too slow for.
    Dropped,
    Stopped,
}

impl Happening {
    /// Whether it means that something went unseen or unjudged.
    pub fn is_shortfall(self) -> bool {
        matches!(self, Self::AttachedLate | Self::Unobservable | Self::NoBaseline | Self::Gap)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AlertKind {
    Host,
    Lookup,
    File,
    Program,
    Privilege,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    /// When it happened.
    pub time: Timestamp,
    pub event: Happening,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub container: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    #[serde(flatten)]
    pub pod: Pod,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<AlertKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitive: Option<Sensitivity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The client's call that was under way, and for `tools/call` its tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// In place of those, the tool or else the method of each of several calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlapping: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_outside: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<SocketAddr>,
}

impl Notice {
    pub fn new(event: Happening) -> Self {
        Self { time: Timestamp::now(), event, ..Self::default() }
    }

    pub fn at(self, time: Time) -> Self {
        let ago = Duration::from_nanos(Time::now().0.saturating_sub(time.0));
        Self { time: Timestamp::now().checked_sub(ago).unwrap_or(self.time), ..self }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}
