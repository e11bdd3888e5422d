//! What a server that is an image writes to its own copy and its volumes, which lie on the engine's disk.
//!
//! Most engines have no quota for these, so they are measured whenever that disk has lost some space.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bollard::query_parameters::InspectContainerOptions;
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;
use walkdir::WalkDir;

use super::Engine;
use crate::sandbox::limits;

/// How much space the disk may lose between two measurements, which are slow.
const STEP: u64 = 128 << 20;

pub(super) struct Layer {
    root: PathBuf,
    /// The most that has been free since the last measurement.
    free: u64,
}

impl Layer {
    pub(super) fn of(init: Pid) -> Self {
        let root = PathBuf::from(format!("/proc/{init}/root"));
        Self { free: u64::MAX, root }
    }

    /// Fails once the container has written more than it may.
    pub(super) fn check(&mut self, engine: &Engine, container: &str) -> Result<()> {
        let Ok(disk) = statvfs(&self.root) else { return Ok(()) };
        let free = disk.blocks_free() * disk.fragment_size();
        self.free = self.free.max(free);
        if self.free - free < STEP {
            return Ok(());
        }
        self.free = free;
        let inspection =
            engine.client.inspect_container(container, Some(InspectContainerOptions { size: true }));
        let found = engine.tokio.block_on(inspection).context("the Docker engine stopped answering")?;
        let volumes = found.mounts.into_iter().flatten().filter(|mount| mount.name.is_some());
        let files = volumes.filter_map(|volume| volume.source).flat_map(WalkDir::new).flatten();
        let in_volumes: u64 = files.filter_map(|file| Some(file.metadata().ok()?.blocks() * 512)).sum();
        ensure!(
            found.size_rw.unwrap_or(0).unsigned_abs() + in_volumes <= limits::DISK,
            "the server was stopped for writing more than {} GiB to its image and volumes",
            limits::DISK >> 30
        );
        Ok(())
    }
}
