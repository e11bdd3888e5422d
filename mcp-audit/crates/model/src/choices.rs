//! Choices about a run that the command line makes on every platform, and that only Linux acts on.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum RuntimeChoice {
    /// Docker if an engine on this kernel has or can pull the image, else embedded
    #[default]
    Auto,
    /// No daemon and no image: this machine's own Node or Python, read-only
    Embedded,
    /// The engine at DOCKER_HOST, or at its usual socket
    Docker,
}

/// Whether a package that is in the cache will do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// One that was resolved today will.
    Cached,
    Afresh,
}

/// A published version of a package.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub version: String,
    pub published: Option<jiff::Timestamp>,
}
