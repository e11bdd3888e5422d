//! `mcp-audit show`.

use std::path::PathBuf;

use super::{ExitStatus, print};
use crate::manifest::store;
use crate::render;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A manifest that `audit` wrote
    manifest: PathBuf,
    /// Print only the summary that `audit` prints
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Print the manifest as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let manifest = store::load(&args.manifest)?;
    print(&match args {
        Args { json: true, .. } => store::to_json(&manifest),
        Args { summary: true, .. } => render::summary(&manifest, &[]),
        _ => render::detail(&manifest, &[], &|_| Vec::new()),
    })?;
    Ok(ExitStatus::Clean)
}
