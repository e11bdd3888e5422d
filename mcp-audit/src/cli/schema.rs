//! `mcp-audit schema`.

use mcp_audit_model::manifest::{Manifest, SCHEMA};

use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub(super) fn run(_: Args) -> anyhow::Result<ExitStatus> {
    let mut schema = schemars::schema_for!(Manifest).to_value();
    schema["properties"]["schema"]["maximum"] = SCHEMA.into();
    print(&format!("{schema:#}\n"))?;
    Ok(ExitStatus::Clean)
}
