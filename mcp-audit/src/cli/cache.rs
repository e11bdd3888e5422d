//! `mcp-audit cache`.

use std::time::Duration;

use anyhow::Result;
use indicatif::HumanBytes;
use mcp_audit_model::text::{count, printable};
use mcp_audit_supervisor::cache::Cache;

use super::outcome::{ExitStatus, note, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the installed packages, with their sizes (the default)
    List,
    /// Remove the packages that no audit is using
    Prune {
        /// Keep those used within this many days
        #[arg(long, value_name = "DAYS", default_value_t = 0)]
        keep_days: u16,
    },
}

pub(super) fn run(args: Args) -> Result<ExitStatus> {
    let cache = Cache::open()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&cache)?,
        Action::Prune { keep_days } => {
            let age = Duration::from_hours(24 * u64::from(keep_days));
            let freed = cache.prune(age, &|name| note(&format!("pruning {name}")));
            print(&format!("Freed {}.\n", HumanBytes(freed)))?;
        }
    }
    Ok(ExitStatus::Clean)
}

/// Each line is printed as soon as its package has been measured.
fn list(cache: &Cache) -> Result<()> {
    let mut entries = cache.list();
    entries.sort_by(|a, b| a.server.cmp(&b.server));
    let mut total = 0;
    for entry in &entries {
        let used = jiff::Timestamp::try_from(entry.last_used).unwrap_or_default().strftime("%F");
        let bytes = entry.bytes();
        total += bytes;
        print(&format!("{:>11}  {used}  {}\n", HumanBytes(bytes).to_string(), printable(&entry.server)))?;
    }
    let (total, downloads) = (HumanBytes(total), HumanBytes(cache.downloads_size()));
    let (packages, folder) = (count(entries.len(), "package"), cache.folder.display());
    print(&format!("{packages} in {total}, and {downloads} of downloads, in {folder}\n"))
}
