//! How every server of a run is exercised.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::reach::Reach;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub driver: Options,
    /// Under `--network live`.
    pub live: Option<Live>,
    /// The address of the MCP registry, if not the official one.
    #[serde(default)]
    pub mcp_registry: Option<String>,
}

/// How far, and how patiently, a server is driven.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// How long the server is left alone after it has started.
    pub idle: Duration,
    /// How long it is left alone after the last call.
    pub linger: Duration,
    /// Make no calls.
    pub startup_only: bool,
    /// Make one launch, with no repeats, later visits or trials.
    #[serde(default)]
    pub quick: bool,
    /// How many times each tool is called beyond the usual.
    pub repeat: u32,
    /// Call these tools and nothing else, and make no probes: the network is real.
    pub only_tools: Option<Vec<String>>,
    /// Call and probe only these tools and those that prepare for them, and make no later visits.
    #[serde(default)]
    pub replayed: Option<Vec<String>>,
    /// How much of its own time the server may take to start, and to list what it has.
    pub start_limit: Duration,
    /// How much of its own time it may take to answer a call.
    pub call_limit: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            idle: Duration::from_secs(5),
            linger: Duration::from_secs(3),
            startup_only: false,
            quick: false,
            repeat: 0,
            only_tools: None,
            replayed: None,
            start_limit: Duration::from_secs(25),
            call_limit: Duration::from_secs(8),
        }
    }
}

impl Options {
    /// Whether calls are repeated, and made again in other circumstances.
    pub fn is_thorough(&self) -> bool {
        !self.quick && !self.startup_only && self.only_tools.is_none()
    }

    pub fn has_short_waits(&self) -> bool {
        let usual = Self::default();
        self.idle < usual.idle || self.linger < usual.linger
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live {
    /// Names, addresses or CIDR ranges that may be reached although they are not public.
    pub allow_private: Vec<String>,
    /// PEM certificates trusted beside the system's.
    pub certificates: Vec<String>,
}

impl Live {
    /// Says what is wrong with `allow_private`, before an audit starts.
    pub fn check(&self) -> Result<(), String> {
        Reach::new(&self.allow_private).map(drop)
    }
}
