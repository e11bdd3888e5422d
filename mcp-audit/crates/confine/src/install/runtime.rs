//! Finds the user's Node or Python, and remembers it, since asking takes as long as starting a server.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::disk::write_atomically;
use mcp_audit_model::manifest::Manifest;
use mcp_audit_model::program::Language;
use mcp_audit_supervisor::sandbox::{Toolchain, find_python};

use crate::log::Log;
use crate::places::{Places, private};

pub(super) fn find(manifest: &Manifest, places: &Places, log: &Log) -> Result<Toolchain> {
    let runtime = &manifest.conditions.runtime;
    let key = format!("{runtime} {:?}", std::env::var_os("PATH"));
    let file = private(places.cache.join("runtimes"))?.join(&sha256(key.as_bytes())[..32]);
    let stored: Option<(Toolchain, Vec<_>)> =
        fs::read(&file).ok().and_then(|it| serde_json::from_slice(&it).ok());
    if let Some((toolchain, _)) = stored.filter(|(toolchain, then)| stamps(toolchain) == *then) {
        return Ok(toolchain);
    }
    let toolchain = match runtime.strip_prefix("python ") {
        // Another Python would install other files than the approved ones.
        Some(version) => {
            let cure = "add uv's folder to PATH in its entry's `env` if the client leaves that out";
            python(version, log)
                .with_context(|| format!("it needs uv and Python {version}, as in its audit; {cure}"))?
        }
        None => Toolchain::find(Language::Node)?,
    };
    write_atomically(&file, &serde_json::to_vec(&(&toolchain, stamps(&toolchain)))?, 0o600)?;
    Ok(toolchain)
}

fn python(version: &str, log: &Log) -> Result<Toolchain> {
    let is_version = version.split('.').all(|part| part.parse::<u8>().is_ok());
    anyhow::ensure!(is_version, "that is no version");
    let usual = Toolchain::find(Language::Python).ok();
    match usual.filter(|usual| usual.version.starts_with(&format!("python {version}."))) {
        Some(usual) => Ok(usual),
        None => Toolchain::with_python(&find_python(version, &|text| drop(log.say(text)))?.to_string_lossy()),
    }
}

/// When each of its parts was last changed.
fn stamps(toolchain: &Toolchain) -> Vec<Option<i64>> {
    let linked = toolchain.links.iter().map(|(_, target)| Path::new(target));
    let parts = toolchain.binds.iter().map(|bind| bind.host.as_path()).chain(linked);
    parts.map(|path| path.metadata().ok().map(|found| found.ctime())).collect()
}
