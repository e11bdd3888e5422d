//! Finds or fetches another Python than the host's usual one, as the user who ran us.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use mcp_audit_targets::invoker;
use mcp_audit_targets::target::invoking_user_home;

const FETCH_LIMIT: Duration = Duration::from_secs(5 * 60);

/// `version` is such as `3.12`. It comes from conda-forge if the user has micromamba, and otherwise from uv.
pub fn find_or_fetch(version: &str, say: &dyn Fn(&str)) -> Result<PathBuf> {
    let prefix =
        invoking_user_home().context("you have no home")?.join(format!(".cache/mcp-audit/python-{version}"));
    let find = || {
        let known_to_uv =
            || invoker::ask("uv", &["python", "find", "--no-project", "--system", version]).ok();
        Some(prefix.join("bin/python3"))
            .filter(|python| python.exists())
            .or_else(|| known_to_uv().map(PathBuf::from))
    };
    if let Some(python) = find() {
        return Ok(python);
    }
    say(&format!("Fetching Python {version}"));
    let (folder, package) = (prefix.to_string_lossy(), format!("python={version}"));
    let conda = [
        "create",
        "--quiet",
        "--yes",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
        &folder,
        &package,
    ];
    match invoker::which("micromamba") {
        Some(micromamba) => invoker::ask_within(FETCH_LIMIT, micromamba, &conda),
        None => invoker::ask_within(FETCH_LIMIT, "uv", &["python", "install", version]),
    }?;
    find().context("it was fetched, and then not found")
}
