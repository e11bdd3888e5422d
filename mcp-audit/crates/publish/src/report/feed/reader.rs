//! Reads a feed, believing only what its digests and signatures bear out.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Ecosystem, Manifest, store};
use mcp_audit_model::text::printable;

use super::attestation::Statement;
use super::keys::PublicKey;
use super::{Entry, INDEX_ENVELOPE, INDEX_FILE, INDEX_SCHEMA, Index, Location, envelope};
use crate::query::table::{self, Table};
use crate::report::catalogue;
use crate::report::paths::{attestation_path, manifest_path};

#[derive(Debug, thiserror::Error)]
pub enum FeedError {
    #[error("{0} has no {INDEX_FILE}; name the folder or URL of a site that `mcp-audit report` wrote")]
    NoFeed(String),
    #[error("the feed has schema {0}, and this mcp-audit reads up to {INDEX_SCHEMA}; upgrade mcp-audit")]
    Newer(u32),
    #[error("cannot read {} from the feed: {cause}", printable(path))]
    Unreadable { path: String, cause: io::Error },
    /// The feed was read, and is not what was signed.
    #[error("{} {}", printable(path), printable(fault))]
    Invalid { path: String, fault: String },
}

fn invalid(path: &str, fault: impl ToString) -> FeedError {
    FeedError::Invalid { path: path.into(), fault: fault.to_string() }
}

pub struct Feed {
    location: Location,
    keys: Vec<PublicKey>,
    entries: Vec<Entry>,
    /// The signed SHA-256 of each page and shared file. Empty without a key.
    files: BTreeMap<String, String>,
}

impl Feed {
    /// Reads the index. With any `keys`, one of them must have signed it.
    pub fn open(location: Location, keys: Vec<PublicKey>) -> Result<Self, FeedError> {
        let mut feed = Self { location, keys, entries: Vec::new(), files: BTreeMap::new() };
        let bytes =
            feed.read_if_there(INDEX_FILE)?.ok_or_else(|| FeedError::NoFeed(feed.location.to_string()))?;
        if feed.is_verified() {
            let files = feed.statement(INDEX_ENVELOPE)?.into_files();
            feed.files = files.ok_or_else(|| invalid(INDEX_ENVELOPE, "is not a statement about a feed"))?;
            feed.check_file(INDEX_FILE, &bytes)?;
        }
        let index: Index = serde_json::from_slice(&bytes)
            .map_err(|cause| invalid(INDEX_FILE, format!("is not an index: {cause}")))?;
        if index.schema > INDEX_SCHEMA {
            return Err(FeedError::Newer(index.schema));
        }
        feed.entries = index.servers;
        feed.entries.sort_by(|a, b| catalogue::order(&a.server, &b.server));
        Ok(feed)
    }

    pub fn is_verified(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn versions(&self, ecosystem: Ecosystem, name: &str) -> Vec<&Entry> {
        self.entries.iter().filter(|it| it.server.ecosystem == ecosystem && it.server.name == name).collect()
    }

    /// An entry's manifest, checked against the index, and against its statement if there is a key.
    pub fn manifest(&self, entry: &Entry) -> Result<Manifest, FeedError> {
        let path = manifest_path(&entry.server);
        let bytes = self.read(&path)?;
        if entry.manifest_digest != format!("sha256:{}", sha256(&bytes)) {
            return Err(invalid(&path, "does not have the digest that the index gives"));
        }
        let manifest = store::parse(&bytes, Path::new("it"))
            .map_err(|cause| invalid(&path, format!("is unusable: {cause}")))?;
        if !entry.describes(&manifest, &bytes) {
            return Err(invalid(&path, "is not what the index says of it"));
        }
        if let Some(expected) = Statement::about_package(entry).filter(|_| self.is_verified()) {
            let path = attestation_path(&entry.server);
            if self.statement(&path)? != expected {
                return Err(invalid(&path, "is about another package or manifest"));
            }
        }
        Ok(manifest)
    }

    /// What a query needs. A feed from before there were queries has no table, so each of its manifests is read.
    pub fn table(&self) -> Result<Table, FeedError> {
        let bytes = match self.files.contains_key(table::FILE) {
            true => Some(self.read(table::FILE)?),
            false if self.is_verified() => None,
            false => self.read_if_there(table::FILE)?,
        };
        let Some(bytes) = bytes else {
            let builder = table::Builder::default();
            let rows = self.entries.iter().map(|entry| Ok(builder.row(&self.manifest(entry)?)));
            return rows.collect::<Result<_, _>>().map(|rows| builder.finish(rows));
        };
        if self.is_verified() {
            self.check_file(table::FILE, &bytes)?;
        }
        let table = Table::parse(&bytes).map_err(|fault| invalid(table::FILE, fault))?;
        let agrees =
            table.rows.iter().map(|row| &row.audit.server).eq(self.entries.iter().map(|it| &it.server));
        agrees.then_some(table).ok_or_else(|| invalid(table::FILE, "lists other servers than the index does"))
    }

    /// Checks every manifest, statement and page, as the iterator is advanced.
    pub fn faults(&self) -> impl Iterator<Item = FeedError> {
        let manifests = self.entries.iter().map(|entry| self.manifest(entry).map(drop));
        let files = self.files.keys().filter(|path| *path != INDEX_FILE).map(|path| {
            let inside = |part: &str| !matches!(part, "" | "..") && !part.contains(['\\', ':', '?', '#']);
            if !path.split('/').all(inside) {
                return Err(invalid(path, "lies outside the feed"));
            }
            self.check_file(path, &self.read(path)?)
        });
        manifests.chain(files).filter_map(Result::err)
    }

    fn check_file(&self, path: &str, bytes: &[u8]) -> Result<(), FeedError> {
        let unchanged = self.files.get(path) == Some(&sha256(bytes));
        unchanged.then_some(()).ok_or_else(|| invalid(path, "has changed since it was signed"))
    }

    fn statement(&self, path: &str) -> Result<Statement, FeedError> {
        let payload = envelope::open(&self.read(path)?, &self.keys).map_err(|fault| invalid(path, fault))?;
        serde_json::from_slice(&payload).map_err(|_| invalid(path, "holds no in-toto statement"))
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, FeedError> {
        let fault =
            if path == INDEX_ENVELOPE { "is missing, so the feed is not signed" } else { "is missing" };
        self.read_if_there(path)?.ok_or_else(|| invalid(path, fault))
    }

    fn read_if_there(&self, path: &str) -> Result<Option<Vec<u8>>, FeedError> {
        self.location.read(path).map_err(|cause| FeedError::Unreadable { path: path.into(), cause })
    }
}
