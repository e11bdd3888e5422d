//! The roles in which mcp-audit runs itself. They are no part of its interface.

use std::path::PathBuf;

use super::ExitStatus;
use crate::audit::{sentinel, worker};
use crate::sandbox::embedded::keeper;

#[derive(Debug, clap::Subcommand)]
pub enum Role {
    #[command(name = worker::ROLE, hide = true)]
    Worker,
    #[command(name = keeper::ROLE, hide = true)]
    Container,
    #[command(name = sentinel::ROLE, hide = true)]
    Sentinel { cgroup: PathBuf },
}

pub fn run(role: Role) -> anyhow::Result<ExitStatus> {
    match role {
        Role::Worker => worker::main()?,
        Role::Container => keeper::main()?,
        Role::Sentinel { cgroup } => sentinel::main(&cgroup)?,
    }
    Ok(ExitStatus::Clean)
}
