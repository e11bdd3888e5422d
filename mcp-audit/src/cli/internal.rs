//! The roles in which mcp-audit runs itself. They are no part of its interface.

use std::path::PathBuf;

use mcp_audit_model::protocol::WORKER_ROLE;
use mcp_audit_supervisor::audit::sentinel;
use mcp_audit_supervisor::sandbox::embedded::keeper;
use mcp_audit_worker::jobs;

use super::ExitStatus;

#[derive(Debug, clap::Subcommand)]
pub enum Role {
    #[command(name = WORKER_ROLE, hide = true)]
    Worker,
    #[command(name = keeper::ROLE, hide = true)]
    Container,
    #[command(name = sentinel::ROLE, hide = true)]
    Sentinel { cgroup: PathBuf },
}

pub fn run(role: Role) -> anyhow::Result<ExitStatus> {
    match role {
        Role::Worker => jobs::main()?,
        Role::Container => keeper::main()?,
        Role::Sentinel { cgroup } => sentinel::main(&cgroup)?,
    }
    Ok(ExitStatus::Clean)
}
