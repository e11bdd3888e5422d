//! Asks the user's own npm which release it would install.

use std::process::{Command, Stdio};

use mcp_audit_model::manifest::Ecosystem;
use mcp_audit_targets::target::Published;
use serde_json::Value;

/// Its version and hash. `npm view` runs no package's code.
pub(super) fn release(wanted: &Published) -> Option<(String, String)> {
    if wanted.ecosystem != Ecosystem::Npm {
        return None;
    }
    let spec = format!("{}@{}", wanted.name, wanted.version.as_deref().unwrap_or("latest"));
    let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    npm.args([
        "view",
        "--json",
        "--fetch-retries=0",
        "--fetch-timeout=15000",
        "--",
        &spec,
        "version",
        "dist",
    ]);
    let said: Value = serde_json::from_slice(&npm.stdin(Stdio::null()).output().ok()?.stdout).ok()?;
    // A range gives a list, in no promised order.
    let version = |it: &&Value| semver::Version::parse(it["version"].as_str().unwrap_or_default()).ok();
    let release = said.as_array().map_or(Some(&said), |all| all.iter().max_by_key(version))?;
    let old_style = || Some(format!("sha1:{}", release["dist"]["shasum"].as_str()?));
    let hash = release["dist"]["integrity"].as_str().map(String::from).or_else(old_style)?;
    Some((release["version"].as_str()?.into(), hash))
}
