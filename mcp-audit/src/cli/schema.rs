//! `mcp-audit schema`.

use mcp_audit_model::manifest::{Manifest, SCHEMA};
use mcp_audit_targets::target;

use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The kind of file
    #[arg(value_enum, default_value = "manifest")]
    of: Kind,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Kind {
    Manifest,
    /// mcp-audit.toml
    List,
    /// The file that --rules names
    Rules,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let schema = match args.of {
        Kind::Manifest => {
            let mut schema = schemars::schema_for!(Manifest).to_value();
            schema["properties"]["schema"]["maximum"] = SCHEMA.into();
            schema
        }
        Kind::List => target::list_schema(),
        Kind::Rules => target::rules::schema(),
    };
    print(&format!("{schema:#}\n"))?;
    Ok(ExitStatus::Clean)
}
