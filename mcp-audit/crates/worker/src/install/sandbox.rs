//! What an installer needs of the sandbox that it fetches in.

use mcp_audit_model::ending::{Exit, SandboxError};
use mcp_audit_model::layout::Furnishing;
use mcp_audit_model::program::Command;
use mcp_audit_targets::sources::Sources;

/// A program's whole run.
#[derive(Debug)]
pub struct ProgramOutput {
    /// None if it was stopped at its time limit.
    pub exit: Option<Exit>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl ProgramOutput {
    pub fn succeeded(&self) -> bool {
        self.exit == Some(Exit::Code(0))
    }

    /// "exited with status 1", or that it took too long.
    pub fn ending(&self) -> String {
        self.exit.map_or("was stopped at its time limit".into(), |exit| exit.to_string())
    }
}

/// The fetching sandbox, as an installer uses it.
#[expect(async_fn_in_trait, reason = "a fetch is driven from one task, so its futures need not be Send")]
pub trait FetchSandbox {
    async fn run(&mut self, command: &Command) -> Result<ProgramOutput, SandboxError>;
    async fn read(&mut self, path: &str) -> Result<Option<Vec<u8>>, SandboxError>;
    async fn furnish(&mut self, furnishings: &[Furnishing]) -> Result<(), SandboxError>;
    /// Lets the sandbox reach these registries.
    fn allow(&mut self, sources: &Sources);
    /// What the gateway refused or could not relay, a sentence each.
    fn refusals(&mut self) -> Vec<String>;
}
