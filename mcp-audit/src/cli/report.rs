//! `mcp-audit report`.

use std::path::PathBuf;

use anyhow::Context;
use jiff::Timestamp;
use mcp_audit_model::disk;
use mcp_audit_model::text::count;
use mcp_audit_publish::report::feed::keys::SigningKey;
use mcp_audit_publish::report::{self, Publication};
use url::Url;

use super::{ExitStatus, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder of manifests
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write the site and the feed into this folder
    #[arg(long, value_name = "SITE", required_unless_present = "results")]
    out: Option<PathBuf>,
    /// Write the results as one Markdown page
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// In the results, count only the newest version of each server
    #[arg(long, requires = "results")]
    newest: bool,
    /// Sign the feed with this Ed25519 private key; give two while you rotate keys
    #[arg(long, value_name = "FILE", requires = "out")]
    sign_key: Vec<PathBuf>,
    /// The name at the top of each page
    #[arg(long, default_value = "mcp-audit")]
    title: String,
    /// Where the site will be served, for the Atom feed's links
    #[arg(long, value_name = "URL", value_parser = folder_url)]
    url: Option<Url>,
    /// Say that this package has a flaw, and not which
    #[arg(long, value_name = "NAME")]
    withhold: Vec<String>,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitStatus> {
    let keys = args.sign_key.iter().map(|path| SigningKey::read(path)).collect::<Result<Vec<_>, _>>()?;
    // A slip in a name would publish what was to be kept back.
    if let Some(name) = report::first_absent(&args.folder, &args.withhold)? {
        anyhow::bail!(
            "--withhold {name}: no manifest there is of a package with that name; give it without npm: or a version"
        );
    }
    // Each manifest frees thousands of small blocks, which glibc would set aside and then merge all over again.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only changes a setting of the allocator.
    unsafe {
        libc::mallopt(libc::M_MXFAST, 0)
    };
    if let Some(out) = &args.out {
        let publication =
            Publication { out, title: &args.title, url: args.url.as_ref(), keys: &keys, now: now()? };
        let manifests =
            count(report::publish_withholding(&args.folder, &publication, &args.withhold)?, "manifest");
        let signed = if keys.is_empty() { "unsigned" } else { "signed" };
        print(&format!("{}: {manifests}, {signed}\n", out.join("index.html").display()))?;
    }
    if let Some(page) = &args.results {
        let render = if args.newest { report::results_of_newest } else { report::results_withholding };
        let results = render(&args.folder, page, args.out.as_deref(), &args.withhold)?;
        disk::write_atomically(page, results.as_bytes(), 0o644)?;
        print(&format!("{}\n", page.display()))?;
    }
    Ok(ExitStatus::Clean)
}

fn folder_url(text: &str) -> Result<Url, url::ParseError> {
    format!("{}/", text.trim_end_matches('/')).parse()
}

/// The present second, unless a reproducible build has fixed it.
fn now() -> anyhow::Result<Timestamp> {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok();
    let second = fixed.map_or(Some(Timestamp::now().as_second()), |text| text.parse().ok());
    second
        .and_then(|second| Timestamp::from_second(second).ok())
        .context("SOURCE_DATE_EPOCH must be seconds since 1970")
}
