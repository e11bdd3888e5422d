//! The least privilege that a server's observed behaviour needs, in the terms of a tool that enforces it.

mod choices;
mod formats;
mod hosts;
mod needs;
mod paths;
#[cfg(test)]
mod tests;

pub use choices::Choices;
pub use hosts::{Endpoint, InvalidEndpoint};

use mcp_audit_model::manifest::Manifest;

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
