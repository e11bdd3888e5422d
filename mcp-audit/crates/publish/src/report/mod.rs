//! Publishes a folder of manifests: a static site, a signed feed, and a page of results.

mod catalogue;
pub mod feed;
mod results;
mod site;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use mcp_audit_model::disk::DiskError;
use mcp_audit_model::manifest::Server;
use mcp_audit_model::manifest::store::StoreError;

use self::catalogue::{Release, Stored, lineage};
use self::feed::keys::SigningKey;
use self::feed::{Entry, Publisher};
use self::site::Pages;
use crate::render::overview;

pub use results::results;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("{} holds no manifests; `mcp-audit audit` writes them", .0.display())]
    Empty(PathBuf),
    #[error("{} and {} are manifests of the same version; remove one", .0.display(), .1.display())]
    Twice(PathBuf, PathBuf),
    #[error("{} holds {}, which the site would overwrite; choose another --out", .0.display(), .1.display())]
    Occupied(PathBuf, PathBuf),
    #[error("cannot fill in a page: {0:#}")]
    Template(#[from] minijinja::Error),
}

/// Where and how a site is published.
pub struct Publication<'a> {
    pub out: &'a Path,
    pub title: &'a str,
    /// Where the site will be served, which makes the Atom feed's links absolute.
    pub url: Option<&'a url::Url>,
    pub keys: &'a [SigningKey],
    /// The date of behaviour changes that the Atom feed does not have yet.
    pub now: jiff::Timestamp,
}

/// What is kept of each manifest once its page is written.
pub struct Listed {
    entry: Entry,
    source: PathBuf,
    row: site::Row,
    news: Option<feed::atom::News>,
    /// The SHA-256 of its page, in a signed site.
    page_digest: Option<String>,
}

/// Writes the site and the feed, and returns the number of manifests in them.
pub fn publish(folder: &Path, publication: &Publication) -> Result<usize, ReportError> {
    let publisher = Publisher::open(folder, publication)?;
    let pages = Pages::new(publication.title)?;
    let groups = catalogue::find(folder, Some(publication.out))?;
    let listed = in_parallel(&groups, |paths| {
        let stored = catalogue::load(paths)?;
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
        row: site::Row::of(
            manifest,
            &entry,
            next.is_some_and(|next| lineage(next) == lineage(&manifest.server)),
            &reach,
        ),
        news: release.diff.as_ref().and_then(feed::atom::News::of),
        source: path.clone(),
        entry,
    })
}

/// Runs `job` on each group, on every core. Only the groups in hand are in memory.
fn in_parallel<T: Send>(
    groups: &[Vec<PathBuf>],
    job: impl Fn(&[PathBuf]) -> Result<Vec<T>, ReportError> + Sync,
) -> Result<Vec<T>, ReportError> {
    let queue = Mutex::new(groups.iter());
    let next = || queue.lock().expect("taking a group cannot panic").next();
    let work = || std::iter::from_fn(next).map(|group| job(group)).collect::<Result<Vec<_>, _>>();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        // One more, since each waits for the disk at times.
        let workers: Vec<_> = (0..=cores).map(|_| scope.spawn(work)).collect();
        let mut done = Vec::new();
        for worker in workers {
            let results = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            done.extend(results.into_iter().flatten());
        }
        Ok(done)
    })
}

/// Where a server's file of one kind lives in a site, with `/` on every platform.
fn site_path(folder: &str, server: &Server, suffix: &str) -> String {
    let path = mcp_audit_model::manifest::store::relative_path(server, suffix);
    path.iter().fold(folder.into(), |whole, part| whole + "/" + &part.to_string_lossy())
}

/// A path in the site as a relative URL. The store's own escapes are part of a file's name.
fn href(path: &str) -> String {
    path.replace('%', "%25")
}
