//! Names everything that one run makes, so that it can be cleared up even after `kill -9`.
//!
//! A run holds a lock on its folder under `/run`. A folder whose lock is free belongs to a dead run.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use tokio::runtime::Handle;

use super::slot::Slot;
use super::{cgroup, docker, scratch};

const RUNS: &str = "/run/mcp-audit";
/// The file that names the Docker engine that a run used.
const ENGINE: &str = "engine";

pub(super) struct Lease {
    id: String,
    next: AtomicU32,
    tokio: Handle,
    _lock: File,
}

impl Lease {
    /// Clears up after dead runs, and begins a new one.
    pub(super) fn take(tokio: &Handle) -> Result<Self> {
        let take = || -> std::io::Result<Self> {
            DirBuilder::new().recursive(true).mode(0o700).create(RUNS)?;
            // Otherwise a sweep could meet a new run between its mkdir and its lock.
            let all = File::open(RUNS)?;
            all.lock()?;
            for entry in fs::read_dir(RUNS)?.flatten() {
                if File::open(entry.path()).is_ok_and(|run| run.try_lock().is_ok()) {
                    log::info!("clearing up after an earlier run in {}", entry.path().display());
                    clear(&entry.file_name().to_string_lossy(), tokio);
                }
            }
            let id = format!("{:012x}", rand::random::<u64>() >> 16);
            fs::create_dir(folder(&id))?;
            let lock = File::open(folder(&id))?;
            lock.lock()?;
            Ok(Self { id, next: AtomicU32::new(0), tokio: tokio.clone(), _lock: lock })
        };
        take().with_context(|| format!("cannot make a folder under {RUNS}"))
    }

    pub(super) fn slot(&self) -> Slot {
        let name = format!("mcp-audit-{}-{}", self.id, self.next.fetch_add(1, Ordering::Relaxed));
        Slot { folder: folder(&self.id).join(&name), name, run: self.id.clone() }
    }

    pub(super) fn note_engine(&self, socket: &str) -> Result<()> {
        fs::write(folder(&self.id).join(ENGINE), socket).with_context(|| format!("cannot write under {RUNS}"))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        clear(&self.id, &self.tokio);
    }
}

fn folder(run: &str) -> PathBuf {
    Path::new(RUNS).join(run)
}

/// Removes whatever a run has left. Its folder stays if anything does, so that a later run tries again.
fn clear(run: &str, tokio: &Handle) {
    let folder = folder(run);
    let containers = match fs::read_to_string(folder.join(ENGINE)) {
        Ok(socket) => tokio.block_on(docker::remove_containers(&socket, run)),
        Err(_) => Ok(()),
    };
    let slots =
        fs::read_dir(&folder).into_iter().flatten().flatten().filter(|slot| slot.file_name() != ENGINE);
    let slots = slots.map(|slot| {
        cgroup::remove(&slot.file_name().to_string_lossy())?;
        scratch::remove(&slot.path())
    });
    let cleared = slots.fold(containers, Result::and).and_then(|()| Ok(fs::remove_dir_all(&folder)?));
    if let Err(error) = cleared {
        log::warn!("cannot clear up {} yet: {error:#}", folder.display());
    }
}
