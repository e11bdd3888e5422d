//! The approvals that `check` compares with: one manifest for each listed server, whatever its version.

use std::path::{Path, PathBuf};

use mcp_audit_model::disk::{self, DiskError};
use mcp_audit_model::manifest::store::{self, StoreError};
use mcp_audit_model::manifest::{Manifest, Server};

pub const FOLDER: &str = "mcp-audit.lock";
/// Stands where the version would, so that an upgrade is an edit of one file.
const STEM: &str = "approved";

pub struct Lock(pub PathBuf);

impl Lock {
    pub fn path(&self, server: &Server) -> PathBuf {
        self.0.join(store::relative_path(&Server { version: STEM.into(), ..server.clone() }, "json"))
    }

    pub fn approval(&self, server: &Server) -> Result<Option<Manifest>, StoreError> {
        let path = self.path(server);
        path.exists().then(|| store::load(&path)).transpose()
    }

    pub fn approve(&self, manifest: &Manifest) -> Result<(), DiskError> {
        disk::write_atomically(&self.path(&manifest.server), store::to_json(manifest).as_bytes(), 0o644)
    }

    /// Every approval's file. Other files in the folder are not ours.
    pub fn approvals(&self) -> Vec<PathBuf> {
        let is_approval = |path: &Path| {
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
            name.is_some_and(|name| name.split('~').next() == Some(STEM))
        };
        let files = walkdir::WalkDir::new(&self.0).sort_by_file_name().into_iter().flatten();
        files
            .filter(|file| file.file_type().is_file() && is_approval(file.path()))
            .map(|f| f.into_path())
            .collect()
    }
}
