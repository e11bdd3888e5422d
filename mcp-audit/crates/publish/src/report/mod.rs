//! Publishes a folder of manifests: a static site, a signed feed, and a page of results.

mod catalogue;
mod error;
mod escape;
pub mod feed;
mod listed;
mod paths;
mod publication;
mod results;
mod site;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcp_audit_model::parallel;

use self::catalogue::{Release, Stored, lineage};
use self::feed::news::News;
use self::feed::{Entry, Publisher};
use self::site::Pages;
use self::site::row::Row;
use crate::render::overview;

pub use error::ReportError;
pub use listed::Listed;
pub use publication::Publication;
pub use results::{results, results_withholding};

/// The first of these packages of which the folder has no manifest.
pub fn first_absent<'n>(folder: &Path, names: &'n [String]) -> Result<Option<&'n String>, ReportError> {
    let groups = if names.is_empty() { Vec::new() } else { catalogue::find(folder, None)? };
    let known = in_parallel(&groups, |paths| {
        Ok(Vec::from_iter(catalogue::load(paths, &[])?.into_iter().map(|it| it.manifest.server.name)))
    })?;
    Ok(names.iter().find(|name| !known.contains(name)))
}

/// Writes the site and the feed, and returns the number of manifests in them.
pub fn publish(folder: &Path, publication: &Publication) -> Result<usize, ReportError> {
    publish_withholding(folder, publication, &[])
}

/// The same, without the details of any flaw in the packages that are named.
pub fn publish_withholding(
    folder: &Path,
    publication: &Publication,
    withheld: &[String],
) -> Result<usize, ReportError> {
    let publisher = Publisher::open(folder, publication)?;
    let pages = Pages::new(publication.title)?;
    let groups = catalogue::find(folder, Some(publication.out))?;
    let listed = in_parallel(&groups, |paths| {
        let stored = catalogue::load(paths, withheld)?;
        let releases = catalogue::releases(&stored);
        (0..releases.len()).map(|index| publish_one(&releases, index, &pages, &publisher)).collect()
    })?;
    let listed = catalogue::once_each(listed, |it| (&it.entry.server, &it.source))?;
    let mut files: BTreeMap<&str, String> = pages.shared(&listed)?;
    files.insert(feed::atom::FILE, feed::atom::render(&listed, publication));
    publisher.finish(&listed, &files)?;
    Ok(listed.len())
}

fn publish_one(
    releases: &[Release],
    index: usize,
    pages: &Pages,
    publisher: &Publisher,
) -> Result<Listed, ReportError> {
    let release = &releases[index];
    let Stored { path, bytes, manifest } = release.stored;
    let entry = Entry::of(manifest, bytes);
    let reach = overview::reach(manifest);
    let page = pages.server(releases, index, &entry, publisher.signs(), &reach)?;
    let next = releases.get(index + 1).map(|next| &next.stored.manifest.server);
    Ok(Listed {
        page_digest: publisher.add(&entry, bytes, &page)?,
        row: Row::of(
            manifest,
            &entry,
            next.is_some_and(|next| lineage(next) == lineage(&manifest.server)),
            &reach,
        ),
        news: release.diff.as_ref().and_then(News::of),
        source: path.clone(),
        entry,
    })
}

/// Runs `job` on each group, on every core. Only the groups in hand are in memory.
fn in_parallel<T: Send>(
    groups: &[Vec<PathBuf>],
    job: impl Fn(&[PathBuf]) -> Result<Vec<T>, ReportError> + Sync,
) -> Result<Vec<T>, ReportError> {
    let done = parallel::map(groups, |group| job(group)).into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(done.into_iter().flatten().collect())
}
