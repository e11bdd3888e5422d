//! How a fetch fails.

use mcp_audit_model::ending::SandboxError;
use mcp_audit_model::manifest::{Gap, GapCode, Server};

use super::sandbox::{FetchSandbox, ProgramOutput};

/// Why there is nothing to run.
#[derive(Debug)]
pub struct Failure {
    pub gap: Box<Gap>,
    /// The server, if the fetch got far enough to know it.
    pub server: Option<Box<Server>>,
}

impl From<Gap> for Failure {
    fn from(gap: Gap) -> Self {
        Self { gap: Box::new(gap), server: None }
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        Gap::new(GapCode::SandboxFailed, error.0).into()
    }
}

impl Failure {
    pub(super) fn fetch(summary: impl Into<String>) -> Self {
        Gap::new(GapCode::FetchFailed, summary).into()
    }

    pub(super) fn no_entry_point(server: &Server, summary: String) -> Self {
        Self { server: Some(Box::new(server.clone())), ..Gap::new(GapCode::NoEntryPoint, summary).into() }
    }
}

/// The failure of npm or uv, with what it said and what the gateway refused it.
pub(super) fn tool_failure(
    sandbox: &mut impl FetchSandbox,
    summary: String,
    output: &ProgramOutput,
) -> Failure {
    let summary = [vec![summary], sandbox.refusals()].concat().join("; ");
    // npm's last line names a log file, by its time, in a sandbox that is gone.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let said: Vec<&str> = stderr.lines().filter(|line| !line.to_lowercase().contains(" log")).collect();
    Gap {
        stderr: mcp_audit_model::text::last_lines(&said.join("\n")),
        ..Gap::new(GapCode::FetchFailed, summary)
    }
    .into()
}
