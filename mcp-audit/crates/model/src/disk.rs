//! Writes files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PARTIAL: &str = ".mcp-audit-partial-";
/// A partial file that is younger may be another run's.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct DiskError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl DiskError {
    /// For `map_err`: it names what was being done, and to which path.
    pub fn on(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { action, path: path.into(), cause }
    }
}

/// Replaces `path`, making its folder if need be.
pub fn write_atomically(path: &Path, bytes: &[u8], mode: u32) -> Result<(), DiskError> {
    let write = || -> io::Result<()> {
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let missing: Vec<&Path> =
            folder.ancestors().take_while(|each| !each.as_os_str().is_empty() && !each.exists()).collect();
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(folder)?;
        missing.into_iter().chain([file.path()]).for_each(give_to_invoker);
        file.write_all(bytes)?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        #[cfg(not(unix))]
        let _ = mode;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(DiskError::on("write", path))
}

/// Under sudo, what we make belongs to the user who ran it.
fn give_to_invoker(path: &Path) {
    let id = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    // It fails when we are not root, or on a file system without owners, and neither is a reason to stop.
    #[cfg(unix)]
    let _ = id("SUDO_UID").map(|uid| std::os::unix::fs::lchown(path, Some(uid), id("SUDO_GID")));
    #[cfg(not(unix))]
    let _ = (id, path);
}

/// Removes what a killed run left half written under `folder`.
pub fn remove_partial_files(folder: &Path) {
    let age = |entry: &walkdir::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PARTIAL)) {
        if age(&entry).is_some_and(|age| age >= ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
