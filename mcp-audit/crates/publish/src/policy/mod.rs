//! The least privilege that a server's observed behaviour needs, in the terms of a tool that enforces it.

mod formats;
mod hosts;
mod needs;
mod paths;
#[cfg(test)]
mod tests;

pub use hosts::{Endpoint, InvalidEndpoint};

use mcp_audit_model::manifest::{Manifest, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A permission profile for `thv run --permission-profile`
    Toolhive,
    /// The `run` block of a server in Docker's MCP catalogue
    Docker,
    /// Settings for `srt --settings`
    #[value(alias = "srt")]
    SandboxRuntime,
}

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

#[derive(Debug)]
pub struct Policy {
    pub text: String,
    /// What was left out and why, and what the user must choose. They hold the server's text, unescaped.
    pub notes: Vec<String>,
}

pub fn write(manifest: &Manifest, format: Format, choices: &Choices) -> Policy {
    let mut needs = needs::Needs::of(manifest, choices);
    let text = match format {
        Format::Toolhive => formats::toolhive(&mut needs, manifest, choices),
        Format::Docker => formats::docker(&mut needs, choices),
        Format::SandboxRuntime => formats::sandbox_runtime(&mut needs, choices),
    };
    Policy { text, notes: needs.notes() }
}
