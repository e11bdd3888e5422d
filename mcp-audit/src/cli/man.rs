//! `mcp-audit man`.

use std::path::PathBuf;

use anyhow::Context;

use super::ExitStatus;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder for the pages, one for each command
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(super) fn run(Args { folder }: Args, interface: clap::Command) -> anyhow::Result<ExitStatus> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(interface, &folder))
        .with_context(|| format!("cannot write the pages into {}", folder.display()))?;
    Ok(ExitStatus::Clean)
}
