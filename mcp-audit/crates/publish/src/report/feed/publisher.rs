//! Writes a site's files, and signs them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::disk::{self, DiskError};

use super::attestation::Statement;
use super::keys::SigningKey;
use super::{Entry, INDEX_ENVELOPE, INDEX_FILE, INDEX_SCHEMA, Index, atom, envelope};
use crate::query::table::{self, Table};
use crate::report::paths::{
    CHANGES_PAGE, FINDINGS, FINDINGS_PAGE, HOSTS, HOSTS_PAGE, attestation_path, manifest_path, page_path,
};
use crate::report::{Listed, Publication, ReportError, site};

pub(crate) struct Publisher<'a> {
    out: &'a Path,
    keys: &'a [SigningKey],
    /// What the site listed before, if it was there.
    earlier: Vec<Entry>,
}

impl<'a> Publisher<'a> {
    /// Refuses a folder in which the site would overwrite its source, or someone else's pages.
    pub(crate) fn open(source: &Path, publication: &Publication<'a>) -> Result<Self, ReportError> {
        let out = publication.out;
        let occupied = |by: &Path| Err(ReportError::Occupied(out.into(), by.into()));
        if let (Ok(real_out), Ok(real_source)) = (out.canonicalize(), source.canonicalize())
            && (real_source == real_out || real_source.starts_with(real_out.join("manifests")))
        {
            return occupied(source);
        }
        // A site of release 0.1.0 had none of these, so any that is there is the user's.
        let later = [CHANGES_PAGE, HOSTS_PAGE, FINDINGS_PAGE, HOSTS, FINDINGS];
        if !out.join(table::FILE).exists()
            && let Some(name) = later.into_iter().find(|name| out.join(name).exists())
        {
            return occupied(Path::new(name));
        }
        let index = fs::read(out.join(INDEX_FILE))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Index>(&bytes).ok());
        if let Some(index) = index {
            return Ok(Self { out, keys: publication.keys, earlier: index.servers });
        }
        let ours =
            [INDEX_FILE, site::INDEX_PAGE, atom::FILE, table::FILE, "manifests", "servers", "attestations"];
        if let Some(name) = ours.into_iter().find(|name| out.join(name).exists()) {
            return occupied(Path::new(name));
        }
        // By this the folder is known again, even if this build breaks off.
        disk::write_atomically(&out.join(INDEX_FILE), index_text(&[]).as_bytes(), 0o644)?;
        Ok(Self { out, keys: publication.keys, earlier: Vec::new() })
    }

    pub(crate) fn signs(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Writes one manifest's files, and returns its page's digest if that is to be signed.
    pub(crate) fn add(
        &self,
        entry: &Entry,
        manifest: &[u8],
        page: &str,
    ) -> Result<Option<String>, ReportError> {
        self.write(&entry.manifest, manifest)?;
        self.write(&page_path(&entry.server), page.as_bytes())?;
        self.attest(&attestation_path(&entry.server), || Statement::about_package(entry))?;
        Ok(self.signs().then(|| sha256(page.as_bytes())))
    }

    /// Writes the index and the shared files, signs them all, and removes what is no longer listed.
    pub(crate) fn finish(
        &self,
        listed: &[Listed],
        table: &Table,
        shared: &BTreeMap<String, String>,
    ) -> Result<(), ReportError> {
        let index = index_text(listed);
        let page = |it: &Listed| Some((page_path(&it.entry.server), it.page_digest.clone()?));
        let mut digests: BTreeMap<_, _> = listed.iter().filter_map(page).collect();
        let table = table.to_json();
        let shared_files = shared.iter().map(|(name, text)| (name.as_str(), text));
        for (name, text) in [(INDEX_FILE, &index), (table::FILE, &table)].into_iter().chain(shared_files) {
            match name.contains('/') {
                true => self.write(name, text.as_bytes())?,
                false => disk::write_atomically(&self.out.join(name), text.as_bytes(), 0o644)?,
            }
            digests.insert(name.into(), sha256(text.as_bytes()));
        }
        for folder in [HOSTS, FINDINGS] {
            let files = fs::read_dir(self.out.join(folder)).into_iter().flatten().flatten();
            let paths = files.map(|file| format!("{folder}/{}", file.file_name().to_string_lossy()));
            paths
                .filter(|path| path.ends_with(".html") && !shared.contains_key(path))
                .try_for_each(|path| self.remove(&path))?;
        }
        self.attest(INDEX_ENVELOPE, || Some(Statement::about_files(digests)))?;
        let current: BTreeSet<&String> = listed.iter().map(|it| &it.entry.manifest).collect();
        let gone = self.earlier.iter().filter(|entry| !current.contains(&manifest_path(&entry.server)));
        gone.flat_map(|entry| [manifest_path, page_path, attestation_path].map(|path| path(&entry.server)))
            .try_for_each(|path| self.remove(&path))
    }

    /// Signs a statement, or else removes the signature that an earlier run left.
    fn attest(&self, path: &str, statement: impl FnOnce() -> Option<Statement>) -> Result<(), ReportError> {
        match self.signs().then(statement).flatten() {
            Some(statement) => self.write(path, envelope::seal(&statement.to_bytes(), self.keys).as_bytes()),
            None => self.remove(path),
        }
    }

    /// Not atomic: syncing tens of thousands of files would take minutes, and a digest shows a torn one.
    fn write(&self, path: &str, bytes: &[u8]) -> Result<(), ReportError> {
        let path = self.out.join(path);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        Ok(made.and_then(|()| fs::write(&path, bytes)).map_err(DiskError::on("write", &path))?)
    }

    fn remove(&self, path: &str) -> Result<(), ReportError> {
        let path = self.out.join(path);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(DiskError::on("remove", &path)(error).into())
            }
            _ => Ok(()),
        }
    }
}

fn index_text(listed: &[Listed]) -> String {
    let index = Index { schema: INDEX_SCHEMA, servers: listed.iter().map(|it| it.entry.clone()).collect() };
    serde_json::to_string_pretty(&index).expect("an index has only string keys") + "\n"
}
