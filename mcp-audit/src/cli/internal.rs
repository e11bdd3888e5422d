//! The roles in which mcp-audit runs itself. They are no part of its interface.

use std::path::PathBuf;

use mcp_audit_confine::jail;
use mcp_audit_model::protocol::WORKER_ROLE;
use mcp_audit_supervisor::audit::sentinel;
use mcp_audit_supervisor::sandbox::embedded::init;
use mcp_audit_worker::jobs;

use super::ExitStatus;

#[derive(Debug, clap::Subcommand)]
pub enum Helper {
    #[command(name = WORKER_ROLE, hide = true)]
    Worker,
    #[command(name = init::ROLE, hide = true)]
    Container,
    #[command(name = jail::init::ROLE, hide = true)]
    Jail,
    #[command(name = sentinel::ROLE, hide = true)]
    Sentinel { cgroup: PathBuf },
}

pub(super) fn run(helper: Helper) -> anyhow::Result<ExitStatus> {
    match helper {
        Helper::Worker => worker()?,
        Helper::Container => init::main()?,
        Helper::Jail => jail::init::main()?,
        Helper::Sentinel { cgroup } => sentinel::main(&cgroup)?,
    }
    Ok(ExitStatus::Clean)
}

/// Does the one job that root sends on stdin.
pub fn worker() -> anyhow::Result<()> {
    jobs::main(mcp_audit_findings::stored::finish)
}
