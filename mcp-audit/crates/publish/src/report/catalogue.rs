//! Finds the manifests in a folder, and puts each server's versions in order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcp_audit_model::disk::DiskError;
use mcp_audit_model::manifest::{Manifest, Server, Status, store};
use walkdir::{DirEntry, WalkDir};

use super::ReportError;
use crate::diff::versions::version_order;
use crate::diff::{self, Diff, Direction, Version};

/// A manifest, and the very bytes that a feed's digest covers.
pub(super) struct Stored {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
}

pub(super) struct Release<'a> {
    pub stored: &'a Stored,
    /// The comparison with the last earlier version that served.
    pub diff: Option<Diff>,
}

/// The manifests under `folder`, a group for each folder, since the store keeps a server's versions together.
pub(super) fn find(folder: &Path, skipping: Option<&Path>) -> Result<Vec<Vec<PathBuf>>, ReportError> {
    let real = folder.canonicalize().map_err(DiskError::on("read", folder))?;
    let skipping = skipping.and_then(|path| path.canonicalize().ok());
    let skipping = skipping.and_then(|path| Some(folder.join(path.strip_prefix(&real).ok()?)));
    let wanted = |entry: &DirEntry| {
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !hidden && Some(entry.path()) != skipping.as_deref()
    };
    let mut groups: BTreeMap<Option<PathBuf>, Vec<PathBuf>> = BTreeMap::new();
    for entry in WalkDir::new(folder).into_iter().filter_entry(wanted) {
        let entry = entry.map_err(|error| DiskError::on("read", folder)(error.into()))?;
        if entry.file_type().is_file() && is_manifest(entry.path()) {
            groups.entry(entry.path().parent().map(Path::to_owned)).or_default().push(entry.into_path());
        }
    }
    if groups.is_empty() {
        return Err(ReportError::Empty(folder.into()));
    }
    Ok(groups.into_values().collect())
}

/// Whether a file is a manifest, and not a later failure kept beside a good one.
fn is_manifest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let good = name.strip_suffix(".failed.json").map(|stem| path.with_file_name(format!("{stem}.json")));
    name.ends_with(".json") && !good.is_some_and(|good| good.exists())
}

/// Reads a group, and sorts it by server and then oldest first. The flaws of `withheld` packages lose their details.
pub(super) fn load(paths: &[PathBuf], withheld: &[String]) -> Result<Vec<Stored>, ReportError> {
    let read = |path: &PathBuf| {
        let mut bytes = store::read(path)?;
        let mut manifest = store::parse(&bytes, path)?;
        if withheld.contains(&manifest.server.name) {
            manifest.withhold_flaws();
            bytes = store::to_json(&manifest).into();
        }
        Ok(Stored { manifest, path: path.clone(), bytes })
    };
    let mut stored = paths.iter().map(read).collect::<Result<Vec<_>, ReportError>>()?;
    stored.sort_by(|a, b| order(&a.manifest.server, &b.manifest.server));
    Ok(stored)
}

/// What the versions in one timeline share.
pub(super) fn lineage(server: &Server) -> impl Ord {
    (server.ecosystem, &server.name, &server.id)
}

pub(super) fn order(a: &Server, b: &Server) -> Ordering {
    let by_version = || version_order(&a.version, &b.version).then_with(|| a.version.cmp(&b.version));
    lineage(a).cmp(&lineage(b)).then_with(by_version)
}

pub(super) fn releases(stored: &[Stored]) -> Vec<Release<'_>> {
    let mut baseline: Option<Version> = None;
    let releases = stored.iter().map(|stored| {
        let new = Version::of(&stored.manifest);
        let old =
            baseline.as_ref().filter(|old| lineage(&old.manifest.server) == lineage(&new.manifest.server));
        let mut diff = old.map(|old| diff::compare_versions(old, &new));
        match (new.manifest.status, &mut diff) {
            // Its gap says once why everything is unknown.
            (Status::Failed, Some(diff)) => {
                diff.changes.retain(|change| change.direction != Direction::Unknown)
            }
            (Status::Failed, None) => {}
            _ => baseline = Some(new),
        }
        Release { stored, diff }
    });
    releases.collect()
}

/// Sorts items by server, and refuses two of one version.
pub(super) fn once_each<T>(
    mut items: Vec<T>,
    of: impl Fn(&T) -> (&Server, &PathBuf),
) -> Result<Vec<T>, ReportError> {
    items.sort_by(|a, b| order(of(a).0, of(b).0).then_with(|| of(a).1.cmp(of(b).1)));
    match items.windows(2).find(|pair| order(of(&pair[0]).0, of(&pair[1]).0).is_eq()) {
        Some(pair) => Err(ReportError::Twice(of(&pair[0]).1.clone(), of(&pair[1]).1.clone())),
        None => Ok(items),
    }
}
