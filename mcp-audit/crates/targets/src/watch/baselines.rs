//! Reads the approved manifests.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use mcp_audit_model::manifest::{Manifest, Status, store};

pub struct Baselines(Vec<Manifest>);

impl Baselines {
    /// Every manifest under a folder, such as one that `audit`, `check --update` or `watch --out` wrote.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut all = Vec::new();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in walkdir::WalkDir::new(folder)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            let entry =
                entry.with_context(|| format!("cannot read the baselines in {}", folder.display()))?;
            if entry.file_type().is_file()
                && entry.path().extension().is_some_and(|extension| extension == "json")
            {
                let manifest = store::load(entry.path())?;
                all.extend((manifest.status != Status::Failed).then(|| approving_part(manifest)));
            }
        }
        ensure!(
            !all.is_empty(),
            "{} holds no manifest of a server that ran; write some with `mcp-audit audit` or `mcp-audit watch --out`",
            folder.display()
        );
        Ok(Self(all))
    }

    pub fn into_manifests(self) -> Vec<Manifest> {
        self.0
    }
}

/// A folder may hold thousands of manifests, and definitions and dependencies are most of each.
fn approving_part(manifest: Manifest) -> Manifest {
    let Manifest { server, conditions, phases, findings, .. } = manifest;
    Manifest { server, conditions, phases, findings, ..Manifest::default() }
}
