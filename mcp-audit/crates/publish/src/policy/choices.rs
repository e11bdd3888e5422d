//! What the user adds to a policy, or takes from it.

use mcp_audit_model::manifest::Severity;

use super::hosts::Endpoint;

/// What only the user can say.
#[derive(Debug, Clone)]
pub struct Choices {
    /// Findings this severe condemn their hosts and paths.
    pub condemn: Severity,
    pub hosts: Vec<Endpoint>,
    /// Absolute paths on the user's machine.
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// The real folder that `$WORK` stands for.
    pub work: Option<String>,
    /// The real folder that `$PACKAGE` stands for.
    pub package: Option<String>,
}

impl Default for Choices {
    fn default() -> Self {
        Self {
            condemn: Severity::Medium,
            hosts: vec![],
            read: vec![],
            write: vec![],
            work: None,
            package: None,
        }
    }
}
