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

use std::path::{Path, PathBuf};

use mcp_audit_model::manifest::store;
use mcp_audit_model::parallel;

use self::catalogue::{Release, Stored, lineage};
use self::feed::news::News;
use self::feed::{Entry, Publisher};
use self::site::Pages;
use self::site::row::Row;
use crate::query::table::{self, Table};
use crate::render::overview;

pub use error::ReportError;
pub use listed::Listed;
pub use publication::Publication;
pub use results::{results, results_of_newest, results_withholding};

/// The first of these packages of which the folder has no manifest.
pub fn first_absent<'n>(folder: &Path, names: &'n [String]) -> Result<Option<&'n String>, ReportError> {
    let groups = if names.is_empty() { Vec::new() } else { catalogue::find(folder, None)? };
    let known = in_parallel(&groups, |paths| {
        Ok(Vec::from_iter(catalogue::load(paths, &[])?.into_iter().map(|it| it.manifest.server.name)))
    })?;
    Ok(names.iter().find(|name| !known.contains(name)))
}

/// What a query needs of the manifests in a folder.
pub fn table(folder: &Path) -> Result<Table, ReportError> {
    let builder = table::Builder::default();
    let mut rows = in_parallel(&catalogue::find(folder, None)?, |paths| {
        paths.iter().map(|path| Ok(builder.row(&store::load(path)?))).collect()
    })?;
    rows.sort_by(|a, b| catalogue::order(&a.audit.server, &b.audit.server));
    Ok(builder.finish(rows))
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
    let builder = table::Builder::default();
    let listed = in_parallel(&groups, |paths| {
        let stored = catalogue::load(paths, withheld)?;
        let releases = catalogue::releases(&stored);
        let one = |index| {
            Ok((publish_one(&releases, index, &pages, &publisher)?, builder.row(&stored[index].manifest)))
        };
        (0..releases.len()).map(one).collect()
    })?;
    let (listed, rows): (Vec<_>, _) =
        catalogue::once_each(listed, |(it, _)| (&it.entry.server, &it.source))?.into_iter().unzip();
    let (table, news) = (builder.finish(rows), feed::atom::Dated::of(&listed, publication));
    let mut files = pages.shared(&listed, &table, &news.entries)?;
    files.insert(feed::atom::FILE.into(), news.render(publication));
    publisher.finish(&listed, &table, &files)?;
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
