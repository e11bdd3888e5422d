//! Installed trees, kept between audits.
//!
//! An entry is written once, by copying from a sandbox in which no package code ran, and is then only the
//! lower layer of overlays. Runs share the cache: an entry appears by a rename, and is locked while in use.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::program::Language;
use mcp_audit_targets::package::Installed;
use walkdir::WalkDir;

use crate::sandbox::{Owner, limits};

const DEFAULT_FOLDER: &str = "/var/cache/mcp-audit";
const DESCRIPTION: &str = "installed.json";
const PARTIAL: &str = "partial";
const STAGING: &str = "staging";
const LOCK_POLL: Duration = Duration::from_millis(50);

pub struct Cache {
    pub folder: PathBuf,
}

/// One installed tree, safe from pruning while this lives.
pub struct Cached {
    pub installed: Installed,
    pub tree: PathBuf,
    _in_use: File,
}

/// The entries for one key, which one fetch at a time may add to.
pub struct Shelf {
    folder: PathBuf,
    _lock: File,
}

/// An empty folder on a shelf, which lasts as long as this does.
pub(crate) struct Staging {
    pub path: PathBuf,
    /// Its lock keeps it from being discarded.
    pub folder: File,
}

impl Drop for Staging {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// What resolves differently from day to day is kept under its day.
pub(crate) fn today() -> jiff::civil::Date {
    jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date()
}

/// An entry, as `mcp-audit cache` lists it.
pub struct Listed {
    pub server: String,
    pub last_used: SystemTime,
    folder: PathBuf,
}

impl Listed {
    /// It visits every file, so it is slow.
    pub fn bytes(&self) -> u64 {
        size(&self.folder)
    }
}

impl Cache {
    /// `MCP_AUDIT_CACHE`, or the usual folder.
    pub fn open() -> Result<Self> {
        let chosen = std::env::var_os("MCP_AUDIT_CACHE").filter(|folder| !folder.is_empty());
        let folder = std::path::absolute(chosen.unwrap_or(DEFAULT_FOLDER.into()))?;
        for part in ["trees", "downloads"] {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder.join(part));
            made.with_context(|| {
                format!("cannot make the cache in {}; run as root, or set MCP_AUDIT_CACHE", folder.display())
            })?;
        }
        Ok(Self { folder })
    }

    /// The installer's own cache. Only sandboxes that run no package code see it.
    pub fn downloads(&self, language: Language) -> Result<PathBuf> {
        let folder =
            self.folder.join("downloads").join(if language == Language::Node { "npm" } else { "uv" });
        fs::create_dir_all(&folder).and_then(|()| give_away(&folder)).context("cannot write to the cache")?;
        Ok(folder)
    }

    /// Waits, for as long as `go_on` allows, while another audit fetches the same thing.
    pub fn shelf(&self, key: &str, go_on: &dyn Fn() -> Result<()>) -> Result<Shelf> {
        let folder = self.folder.join("trees").join(&sha256(key.as_bytes())[..32]);
        loop {
            let lock = fs::create_dir_all(&folder)
                .and_then(|()| File::open(&folder))
                .context("cannot write to the cache")?;
            // A prune may have removed the folder since it was opened.
            if lock.try_lock().is_ok() && lock.metadata()?.nlink() > 0 {
                return Ok(Shelf { folder, _lock: lock });
            }
            go_on()?;
            std::thread::sleep(LOCK_POLL);
        }
    }

    pub fn list(&self) -> Vec<Listed> {
        let describe = |folder: PathBuf| {
            // What is being staged is a stranger's, whatever its files are called.
            let installed = (!folder.ends_with(STAGING)).then(|| load(&folder).ok()).flatten();
            let server = installed.map_or("(unfinished)".into(), |installed| installed.server.to_string());
            Some(Listed { server, last_used: fs::metadata(&folder).ok()?.modified().ok()?, folder })
        };
        children(&self.folder.join("trees"))
            .iter()
            .flat_map(|shelf| children(shelf))
            .filter_map(describe)
            .collect()
    }

    pub fn downloads_size(&self) -> u64 {
        size(&self.folder.join("downloads"))
    }

    /// Removes what no audit is using and none has used for `age`, and returns the bytes freed.
    /// `removing` is told the name of each thing as its turn comes.
    pub fn prune(&self, age: Duration, removing: &dyn Fn(&str)) -> u64 {
        let is_old = |time: SystemTime| time.elapsed().unwrap_or_default() >= age;
        let mut freed = 0;
        let mut fetching = false;
        for entry in self.list() {
            let shelf = entry.folder.parent().unwrap_or(&entry.folder);
            let lock = exclusively(shelf);
            fetching |= lock.is_none();
            if lock.is_some() && is_old(entry.last_used) {
                removing(&entry.server);
                freed += discard(&entry.folder);
                // It stays if it holds other entries.
                let _ = fs::remove_dir(shelf);
            }
        }
        // npm and uv fetch again whatever is missing from their own caches.
        if !fetching && self.list().is_empty() {
            for folder in children(&self.folder.join("downloads")) {
                removing(&format!("{}'s downloads", folder.file_name().unwrap_or_default().display()));
                freed += remove(&folder);
            }
        }
        freed
    }
}

impl Shelf {
    /// The newest entry.
    pub fn find(&self) -> Option<Cached> {
        children(&self.folder)
            .iter()
            .rev()
            .filter(|entry| !entry.ends_with(PARTIAL) && !entry.ends_with(STAGING))
            .find_map(|entry| take(entry).ok())
    }

    /// A folder for `user` to fill.
    pub(crate) fn staging(&self, user: u32) -> Result<Staging> {
        let path = self.folder.join(STAGING);
        remove(&path);
        fs::create_dir(&path)
            .and_then(|()| lchown(&path, Some(user), Some(user)))
            .context("cannot write to the cache")?;
        let folder = File::open(&path)?;
        folder.try_lock()?;
        Ok(Staging { path, folder })
    }

    /// Copies a fetched tree in, in place of older entries.
    pub fn store(&self, installed: &Installed, tree: &Path) -> Result<Cached> {
        let partial = self.folder.join(PARTIAL);
        children(&self.folder).iter().for_each(|older| _ = discard(older));
        let write = || -> Result<PathBuf> {
            fs::create_dir(&partial)?;
            copy_tree(tree, &partial.join("app"))?;
            fs::write(partial.join(DESCRIPTION), serde_json::to_vec(installed)?)?;
            let entry = self.folder.join(jiff::Timestamp::now().as_microsecond().to_string());
            fs::rename(&partial, &entry)?;
            Ok(entry)
        };
        let stored = write().and_then(|entry| take(&entry)).inspect_err(|_| _ = discard(&partial));
        stored
            .context("cannot store the package in the cache; free some space, or run `mcp-audit cache prune`")
    }
}

fn take(entry: &Path) -> Result<Cached> {
    let in_use = File::open(entry)?;
    in_use.try_lock_shared()?;
    in_use.set_modified(SystemTime::now())?;
    Ok(Cached { installed: load(entry)?, tree: entry.join("app"), _in_use: in_use })
}

fn load(entry: &Path) -> Result<Installed> {
    Ok(serde_json::from_slice(&fs::read(entry.join(DESCRIPTION))?)?)
}

fn exclusively(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|file| file.try_lock().is_ok())
}

/// Removes an entry unless it is in use, and returns the bytes freed.
fn discard(entry: &Path) -> u64 {
    exclusively(entry).map_or(0, |_lock| {
        // The description goes first, so that half an entry is never taken.
        let _ = fs::remove_file(entry.join(DESCRIPTION));
        remove(entry)
    })
}

/// Removes what it can of a folder, and returns the bytes freed.
fn remove(folder: &Path) -> u64 {
    let bytes = size(folder);
    match fs::remove_dir_all(folder) {
        Ok(()) => bytes,
        Err(_) => bytes.saturating_sub(size(folder)),
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn size(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.blocks() * 512).sum()
}

fn give_away(path: &Path) -> io::Result<()> {
    lchown(path, Some(Owner::SANDBOX.uid), Some(Owner::SANDBOX.gid))
}

/// Copies folders, regular files and links, with plain modes. Nothing may be running in `from`.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    let mut bytes = 0;
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let (metadata, target) = (entry.metadata()?, to.join(entry.path().strip_prefix(from)?));
        if metadata.is_symlink() {
            symlink(fs::read_link(entry.path())?, &target)?;
        } else if metadata.is_dir() {
            fs::create_dir(&target)?;
            fs::set_permissions(&target, Permissions::from_mode(0o755))?;
        } else if metadata.is_file() {
            // Sparse files and hard links take more room copied than they did in the sandbox.
            bytes += metadata.len();
            ensure!(bytes <= limits::DISK, "it unpacks to more than {} GiB", limits::DISK >> 30);
            let mut copy = File::create_new(&target)?;
            io::copy(&mut File::open(entry.path())?, &mut copy)?;
            copy.set_permissions(Permissions::from_mode(if metadata.mode() & 0o100 == 0 {
                0o644
            } else {
                0o755
            }))?;
            // Python checks compiled files against their sources' times.
            copy.set_modified(metadata.modified()?)?;
        } else {
            continue;
        }
        give_away(&target)?;
    }
    Ok(())
}
