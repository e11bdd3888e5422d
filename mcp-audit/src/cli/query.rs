//! `mcp-audit query`.

use std::path::PathBuf;

use anyhow::Result;
use mcp_audit_model::manifest::{FindingCode, Power};
use mcp_audit_publish::query::{Answer, Condition, Package};
use mcp_audit_publish::report;
use mcp_audit_publish::report::feed::keys::PublicKey;
use mcp_audit_publish::report::feed::{Feed, FeedError, Location};
use mcp_audit_targets::target::rules::{self, HostPattern};
use serde::Serialize;

use super::comparing::json;
use super::outcome::{ExitStatus, note, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder of manifests or approvals, or a feed's folder or URL
    #[arg(value_name = "DIR", default_value = mcp_audit_publish::diff::lock::FOLDER)]
    location: String,
    /// Only servers that contact or look up this: a name, *.DOMAIN, an address or a range, with or without :PORT
    #[arg(long)]
    host: Option<HostPattern>,
    /// Only servers with this finding
    #[arg(long, value_name = "CODE", value_parser = rules::finding_code)]
    finding: Option<FindingCode>,
    /// Only servers with this power: read-files, write-files, run-commands or send-anywhere. May be repeated
    #[arg(long, value_name = "POWER", value_parser = rules::power)]
    can: Vec<Power>,
    /// Only servers that are this package, or have it at any depth
    #[arg(long, value_name = "NAME[@VERSION]")]
    dependency: Option<Package>,
    /// The public key of a feed's publisher; without one, a feed's answer is unverified
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Output<'a> {
    /// Only a feed has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    verified: Option<bool>,
    #[serde(flatten)]
    answer: &'a Answer<'a>,
}

pub(super) fn run(args: Args) -> Result<ExitStatus> {
    let keys: Vec<_> = args.key.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?;
    let location = Location::new(&args.location)?;
    let (table, verified) = match location.plain_folder().filter(|_| keys.is_empty()) {
        Some(folder) => (report::table(folder)?, None),
        None => {
            match Feed::open(location, keys).and_then(|feed| Ok((feed.table()?, Some(feed.is_verified())))) {
                Err(fault @ FeedError::Invalid { .. }) => {
                    note(&format!("the feed fails verification: {fault}"));
                    return Ok(ExitStatus::Unseen);
                }
                read => read?,
            }
        }
    };
    if verified == Some(false) {
        note("unverified: without --key, anyone could have written this");
    }
    let conditions = (args.host.map(Condition::Host).into_iter())
        .chain(args.finding.map(Condition::Finding))
        .chain(args.can.into_iter().map(Condition::Can))
        .chain(args.dependency.map(Condition::Dependency));
    let answer = table.ask(&Vec::from_iter(conditions));
    print(&if args.json { json(&Output { verified, answer: &answer })? } else { answer.for_terminal() })?;
    Ok(ExitStatus::Clean)
}
