//! What a site's index and feed are made from.

use std::path::PathBuf;

use super::feed::Entry;
use super::feed::news::News;
use super::site::row::Row;

/// What is kept of each manifest once its page is written.
pub struct Listed {
    pub(super) entry: Entry,
    pub(super) source: PathBuf,
    pub(super) row: Row,
    pub(super) news: Option<News>,
    /// The SHA-256 of its page, in a signed site.
    pub(super) page_digest: Option<String>,
}
