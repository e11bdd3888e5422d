//! The record beside an approval: when each version was approved, why, and what it gained.
//!
//! It is Markdown, so that it reads well in a pull request, and nothing that looks for manifests takes it for one.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fs, iter};

use jiff::civil::Date;
use mcp_audit_model::disk::{self, DiskError};

use super::checked::Checked;
use super::markdown;

/// The most approvals that one file keeps. The newest stay.
const ENTRY_LIMIT: usize = 50;
/// The most bytes that it keeps, and that are read.
const SIZE_LIMIT: usize = 4 << 20;
const PREAMBLE: &str =
    "# Approvals\n\n`mcp-audit check --update` writes this file. The newest approval is first.\n";
const ENTRY: &str = "\n## ";

/// The record of the approval at this path.
pub fn beside(approval: &Path) -> PathBuf {
    approval.with_extension("md")
}

/// Adds an entry, unless it would have neither a reason nor a change to tell of.
pub fn record(
    approval: &Path,
    checked: &Checked,
    reason: Option<&str>,
    today: Date,
) -> Result<(), DiskError> {
    let diff = &checked.diff;
    if reason.is_none() && checked.approved && diff.changes.is_empty() && diff.old.server == diff.new.server {
        return Ok(());
    }
    let since = match checked.approved {
        true => format!("Since {}: {}", markdown::code(&diff.old.server.version), diff.headline()),
        false => "The first approval".into(),
    };
    let entry = format!(
        "{today}: {}\n\n{}\n\n{since} ({}).\n{}",
        markdown::code(&checked.server.to_string()),
        reason.map_or("No reason was given.".into(), |reason| format!("Reason: {}", markdown::span(reason))),
        diff.coverage(),
        markdown::account(diff),
    );
    let earlier = earlier(approval)?;
    let entries = iter::once(entry.as_str()).chain(earlier.split(ENTRY).skip(1)).take(ENTRY_LIMIT);
    let mut size = PREAMBLE.len();
    let entries = entries.take_while(|entry| {
        size += ENTRY.len() + entry.len();
        size <= SIZE_LIMIT
    });
    let text = Vec::from_iter(iter::once(PREAMBLE).chain(entries)).join(ENTRY);
    disk::write_atomically(&beside(approval), text.as_bytes(), 0o644)
}

/// What is on record for this approval, which may be nothing.
pub fn earlier(approval: &Path) -> Result<String, DiskError> {
    let path = beside(approval);
    read(&path).map_err(DiskError::on("read", &path))
}

/// We run as root in a checkout that others write to, so a link is not followed.
fn read(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
        Ok(found) if found.is_file() && found.len() <= SIZE_LIMIT as u64 => {
            fs::File::open(path)?.take(SIZE_LIMIT as u64).read_to_string(&mut text)?;
        }
        Ok(_) => return Err(io::Error::other("it is not a plain file of at most 4 MiB; remove it")),
    }
    Ok(text.replace("\r\n", "\n"))
}
