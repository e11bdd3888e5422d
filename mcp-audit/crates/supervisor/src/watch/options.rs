//! What the operator asks of a `watch`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mcp_audit_model::watch::Enforcement;
use mcp_audit_targets::watch::{AllowList, Baselines};

use super::select::Selection;

pub struct Options {
    pub selection: Selection,
    pub baselines: Option<Baselines>,
    pub allowed: AllowList,
    /// The manifest of a container that has no label to name one.
    pub manifest: Option<String>,
    pub enforcement: Enforcement,
    /// Where manifests are learnt, and how often they are written.
    pub out: Option<PathBuf>,
    pub flush: Duration,
    /// How often the probes are shown to see.
    pub self_test: Duration,
    pub json: bool,
    pub metrics: Option<SocketAddr>,
}
