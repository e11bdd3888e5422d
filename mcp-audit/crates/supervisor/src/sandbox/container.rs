//! What a runtime is given, and what it provides.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use anyhow::Result;
use mcp_audit_model::ending::Exit;
use mcp_audit_model::program::Command;
use nix::unistd::Pid;

/// How a program that could not be started ends, as in a shell.
pub const NOT_RUN: Exit = Exit::Code(127);

/// A host file or folder that a container sees.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Bind {
    pub host: PathBuf,
    pub inside: String,
    pub writable: bool,
}

impl Bind {
    pub fn read_only(host: impl Into<PathBuf>, inside: &str) -> Self {
        Self { host: host.into(), inside: inside.into(), writable: false }
    }

    pub fn writable(host: impl Into<PathBuf>, inside: &str) -> Self {
        Self { writable: true, ..Self::read_only(host, inside) }
    }
}

/// What a runtime provides. Dropping it removes the container.
pub(super) trait Container {
    /// The first process, as the host numbers it.
    fn init(&self) -> Pid;
    /// Text that the container's cgroup has in its name.
    fn cgroup_name(&self) -> &str;
    fn spawn(&mut self, command: &Command, stdio: [OwnedFd; 3]) -> Result<()>;
    /// How the program last spawned ended. It is asked no more once it has said.
    fn exit(&mut self) -> Result<Option<Exit>>;
    /// Fails if too much has been written outside the scratch folders, where that is possible at all.
    fn check_disk(&mut self) -> Result<()> {
        Ok(())
    }
}
