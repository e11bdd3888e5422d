//! `mcp-audit history`.

use super::ExitStatus;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitStatus> {
    anyhow::bail!("this command is not built yet")
}
