//! What root has an unprivileged worker do about a target.

use std::collections::BTreeMap;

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
    /// The same for a project that lies at `member` inside the archive.
    IdentifyMember { name: String, entry: Option<Entry>, member: String },
    /// Comes with an `.mcpb` file, and gives a `Result<Bundle, String>` with an archive of it.
    Unbundle { user_config: BTreeMap<String, Vec<String>> },
    /// Gives a `Result<(), String>`, with a file of at most `limit` bytes.
    Download { url: String, limit: u64 },
    /// Comes with an empty folder to unpack an image in, and gives a `Result<Pulled, String>`.
    Pull { image: String, login: Option<(String, String)> },
    /// Comes with an empty folder and a repository's tree to unpack in it, and gives a `Result<(), String>`.
    UnpackTree,
    /// Lists a server that runs elsewhere. Gives what `Audit` does.
    Remote(Box<AuditJob>),
    /// Gives a [`Fetched`].
    Fetch { order: Box<Order>, sources: Sources },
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
            Self::Identify { .. } | Self::IdentifyMember { .. } | Self::Unbundle { .. } => false,
            Self::UnpackTree | Self::Conclude(_) | Self::Watch(_) => false,
            Self::Fetch { .. } | Self::Releases { .. } => true,
            Self::Download { .. } | Self::Pull { .. } | Self::Remote(_) => true,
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
