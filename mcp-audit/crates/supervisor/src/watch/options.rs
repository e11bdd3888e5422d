//! What the operator asks of a `watch`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mcp_audit_model::watch::Enforcement;
use mcp_audit_targets::watch::{AllowList, Baselines};

use super::select::Selection;

pub struct Options {
    pub selection: Selection,
    pub engine: EngineChoice,
    pub baselines: Option<Baselines>,
    pub allowed: AllowList,
    /// The manifest of a container that has no label to name one.
    pub manifest: Option<String>,
    pub enforcement: Enforcement,
    /// A folder in a BPF file system, in which rules outlive the agent and from which the next takes them over.
    pub pin: Option<PathBuf>,
    pub reload: Option<Reload>,
    /// Whether clients' requests are read, to name the call behind an alert.
    pub calls: bool,
    /// Where manifests are learnt, and how often they are written.
    pub out: Option<PathBuf>,
    pub flush: Duration,
    /// How often the probes are shown to see.
    pub self_test: Duration,
    pub json: bool,
    pub metrics: Option<SocketAddr>,
}

/// How to find newer baselines, and a newer allow-list.
pub struct Reload {
    pub every: Duration,
    /// Gives nothing if neither has changed. It runs on a thread of its own, and may be slow.
    pub read: Box<dyn FnMut() -> anyhow::Result<Option<Approvals>> + Send>,
}

#[derive(Default)]
pub struct Approvals {
    pub baselines: Option<Baselines>,
    pub allowed: AllowList,
}

/// Who is asked about containers, and at which socket.
pub enum EngineChoice {
    Docker,
    Podman(PathBuf),
    Cri(PathBuf),
}
