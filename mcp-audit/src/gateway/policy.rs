//! What the gateway does with what it has read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fetch::Fetcher;
use super::live::Relay;
use super::reach::Reach;
use crate::evidence::Upstream;
use crate::install::Registries;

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
    pub fn new(policy: Policy) -> Result<Self, String> {
        Ok(match policy {
            Policy::Fetch(registries) => Self::Fetch(Arc::new(Fetcher::new(registries)?)),
            Policy::Install => Self::Install,
            Policy::Answer(upstream) => Self::Answer(upstream),
            Policy::Live(live) => Self::Live(Arc::new(Relay::new(&live)?)),
        })
    }
}
