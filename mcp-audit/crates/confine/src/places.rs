//! Where `run` keeps things in the user's home.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcp_audit_model::manifest::{Server, store};

pub(crate) struct Places {
    pub home: PathBuf,
    /// Installed packages.
    pub cache: PathBuf,
    /// What servers keep.
    pub state: PathBuf,
}

impl Places {
    pub(crate) fn find() -> Result<Self> {
        let home = std::env::home_dir().filter(|home| home.is_absolute()).context("HOME is not set")?;
        let ours = |variable: &str, usual: &str| {
            let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            chosen.unwrap_or_else(|| home.join(usual)).join("mcp-audit/run")
        };
        Ok(Self {
            cache: ours("XDG_CACHE_HOME", ".cache"),
            state: ours("XDG_STATE_HOME", ".local/state"),
            home,
        })
    }

    /// One server's folder, which outlives its upgrades.
    pub(crate) fn state_of(&self, server: &Server) -> Result<PathBuf> {
        let file = store::relative_path(&Server { version: "state".into(), ..server.clone() }, "d");
        private(self.state.join(file))
    }
}

/// Makes a folder that only the user can enter.
pub(crate) fn private(folder: impl AsRef<Path>) -> Result<PathBuf> {
    let folder = folder.as_ref();
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map(|()| folder.into()).with_context(|| format!("cannot make {}", folder.display()))
}

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    let removed = if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
