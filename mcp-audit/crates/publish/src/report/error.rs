//! Why a folder of manifests cannot be published.

use std::path::PathBuf;

use mcp_audit_model::disk::DiskError;
use mcp_audit_model::manifest::store::StoreError;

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
