//! `mcp-audit verify`.

use std::path::PathBuf;

use mcp_audit_model::text::count;
use mcp_audit_publish::report::feed::keys::PublicKey;
use mcp_audit_publish::report::feed::{Feed, FeedError, Location};

use super::{ExitStatus, print};

/// Checking stops after this many faults.
const FAULT_LIMIT: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder or URL of a site that `report` wrote
    #[arg(default_value = ".")]
    location: String,
    /// The publisher's Ed25519 public key; of several, any one will do
    #[arg(long, value_name = "FILE", required = true)]
    key: Vec<PathBuf>,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let keys = args.key.iter().map(|path| PublicKey::read(path)).collect::<Result<_, _>>()?;
    let feed = match Feed::open(Location::new(&args.location)?, keys) {
        Ok(feed) => feed,
        Err(fault) => return fail([fault].into_iter()),
    };
    let mut faults = feed.faults().peekable();
    if faults.peek().is_some() {
        return fail(faults);
    }
    print(&format!("verified: {} and every page\n", count(feed.entries().len(), "manifest")))?;
    Ok(ExitStatus::Clean)
}

/// A feed that cannot be read at all is bad input, not a verdict on the feed.
fn fail(faults: impl Iterator<Item = FeedError>) -> anyhow::Result<ExitStatus> {
    for fault in faults.take(FAULT_LIMIT) {
        match fault {
            FeedError::Invalid { .. } => print(&format!("failed: {fault}\n"))?,
            unreadable => return Err(unreadable.into()),
        }
    }
    Ok(ExitStatus::Found)
}
