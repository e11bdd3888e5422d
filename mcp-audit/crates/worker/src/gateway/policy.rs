//! What the gateway does with what it has read.

use std::sync::Arc;

use mcp_audit_model::evidence::Upstream;
use mcp_audit_model::settings::Live;
use mcp_audit_targets::sources::Registries;
use serde::{Deserialize, Serialize};

use super::fetch::Fetcher;
use super::relay::Relay;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    /// Relays downloads from these registries, and refuses the rest.
    Fetch(Registries),
    /// Answers, but denies downloads: an invented file would pass for the real one.
    Install,
    /// Answers in place of every host.
    Answer(Upstream),
    /// Relays to the real destination.
    Live(Live),
}

/// A policy that is ready for use.
#[derive(Clone)]
pub(super) enum Mode {
    Fetch(Arc<Fetcher>),
    Install,
    Answer(Upstream),
    Live(Arc<Relay>),
    /// Why the policy could not be set up.
    Broken(String),
}

impl Mode {
    pub(super) fn new(policy: Policy) -> Result<Self, String> {
        Ok(match policy {
            Policy::Fetch(registries) => Self::Fetch(Arc::new(Fetcher::new(registries)?)),
            Policy::Install => Self::Install,
            Policy::Answer(upstream) => Self::Answer(upstream),
            Policy::Live(live) => Self::Live(Arc::new(Relay::new(&live)?)),
        })
    }
}
