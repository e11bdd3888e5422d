//! What the audits of one run share.

use std::sync::OnceLock;

use mcp_audit_model::choices::Freshness;
use mcp_audit_model::settings::Settings;
use mcp_audit_targets::sources::Sources;
use tokio::runtime::Handle;

use crate::cache::Cache;
use crate::sandbox::Runtimes;
use crate::tracer::Tracer;

/// What the audits of one run share.
pub struct Auditor {
    pub runtimes: Runtimes,
    pub tracer: Tracer,
    pub cache: Cache,
    pub settings: Settings,
    pub freshness: Freshness,
    pub tokio: Handle,
    /// For Node, and for Python.
    pub sources: [OnceLock<Result<Sources, String>>; 2],
}
