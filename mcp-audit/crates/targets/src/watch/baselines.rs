//! Reads the approved manifests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::manifest::{Manifest, Status, store};

pub struct Baselines(Vec<Manifest>);

impl Baselines {
    /// Every manifest under a folder, such as one that `audit`, `check --update` or `watch --out` wrote.
    pub fn read(folder: &Path) -> Result<Self> {
        Self::of(Self::files(folder)?.iter().map(|path| Ok(store::load(path)?)), folder.display())
    }

    /// The files that [`Self::read`] reads.
    pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        for entry in entries.filter_entry(is_shown) {
            let entry =
                entry.with_context(|| format!("cannot read the baselines in {}", folder.display()))?;
            if entry.file_type().is_file() && entry.path().extension().is_some_and(|it| it == "json") {
                files.push(entry.into_path());
            }
        }
        Ok(files)
    }

    /// One manifest that cannot be had fails them all.
    pub fn of(
        manifests: impl Iterator<Item = Result<Manifest>>,
        source: impl std::fmt::Display,
    ) -> Result<Self> {
        let ran = manifests.filter(|read| !read.as_ref().is_ok_and(|it| it.status == Status::Failed));
        let all = ran.map(|read| read.map(approving_part)).collect::<Result<Vec<_>>>()?;
        ensure!(
            !all.is_empty(),
            "{source} holds no manifest of a server that ran; write some with `mcp-audit audit` or `mcp-audit watch --out`"
        );
        Ok(Self(all))
    }

    pub fn into_manifests(self) -> Vec<Manifest> {
        self.0
    }
}

/// A folder may hold thousands of manifests, and definitions and dependencies are most of each.
fn approving_part(manifest: Manifest) -> Manifest {
    let Manifest { server, conditions, phases, findings, coverage, .. } = manifest;
    Manifest { server, conditions, phases, findings, coverage, ..Manifest::default() }
}
