//! What root has an unprivileged worker do about a target.

use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::Gap;
use mcp_audit_model::service::Services;
use mcp_audit_model::settings::Settings;
use serde::{Deserialize, Serialize};

use crate::package::{Installed, Order};
use crate::sources::Sources;
use crate::target::{Entry, ServerSpec, Target};
use crate::watch::messages::WatchJob;

/// A job in a sandbox comes with the gateway's sockets.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Comes with an archive, and gives a `Result<Project, String>`.
    Identify { name: String, entry: Option<Entry> },
    /// Gives a [`Fetched`].
    Fetch { order: Order, sources: Sources },
    /// Gives a `Result<Vec<Release>, Gap>`.
    Releases { target: Target, sources: Sources },
    /// Gives a manifest with an `Option<CodeRun>`, and a file of evidence.
    Audit(Box<AuditJob>),
    /// Gives the same, for a server that never ran.
    Conclude(Box<Record>),
    /// Judges containers until root ends it.
    Watch(WatchJob),
}

impl Job {
    /// Whether the worker relays traffic. If not, it has no network at all.
    pub fn needs_network(&self) -> bool {
        match self {
            Self::Identify { .. } | Self::Conclude(_) | Self::Watch(_) => false,
            Self::Fetch { .. } | Self::Releases { .. } => true,
            Self::Audit(job) => job.settings.live.is_some(),
        }
    }
}

/// What was installed, or the record that says why nothing was.
pub type Fetched = Result<Installed, Box<Record>>;

#[derive(Serialize, Deserialize)]
pub struct AuditJob {
    pub spec: ServerSpec,
    pub installed: Installed,
    pub settings: Settings,
    pub services: Services,
    /// What is known to be unseen before it starts.
    pub gaps: Vec<Gap>,
}
