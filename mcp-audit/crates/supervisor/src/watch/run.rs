//! One run of a container, and what only root can read of it.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use mcp_audit_model::evidence::Time;
use mcp_audit_model::watch::{ContainerState, Counts, Enforcement};
use mcp_audit_targets::watch::Container;
use mcp_audit_targets::watch::messages::{RunId, RunStart};

use crate::sandbox::cgroup;

/// How much of `resolv.conf` and `hosts` is read.
const FILE_BYTES: u64 = 64 << 10;

/// A followed cgroup.
pub(super) struct Place {
    pub folder: PathBuf,
    pub id: u64,
    /// Whether it was there before it was followed.
    pub late: bool,
    /// Since when the cgroup programs have covered it.
    pub tapped: Result<Time, String>,
}

impl Place {
    /// Those of its nested cgroups too.
    pub(super) fn processes(&self) -> Vec<u32> {
        let entries = walkdir::WalkDir::new(&self.folder).into_iter().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_dir());
        let pids = folders.flat_map(|entry| cgroup::numbers(&entry.path().join("cgroup.procs")));
        pids.map(i32::unsigned_abs).collect()
    }
}

pub(super) struct Run {
    pub id: RunId,
    pub container: Container,
    pub place: Place,
    /// The name of its manifest.
    pub baseline: Option<String>,
    pub enforcement: Enforcement,
    pub counts: Counts,
    /// Runs of the probes that the kernel skipped meanwhile.
    pub skipped_probe_runs: u64,
}

impl Run {
    pub(super) fn new(id: RunId, container: Container, place: Place) -> Self {
        let (enforcement, counts) = (Enforcement::Off, Counts::default());
        Self { id, container, place, baseline: None, enforcement, counts, skipped_probe_runs: 0 }
    }

    /// The container may have written the two files, so they are only copied.
    pub(super) fn start(&self) -> RunStart {
        RunStart {
            container: self.container.clone(),
            late: self.place.late,
            processes: if self.place.late { self.place.processes() } else { Vec::new() },
            tapped: self.place.tapped.as_ref().ok().copied(),
            resolv_conf: read(&self.container.resolv_conf),
            hosts: read(&self.container.hosts),
        }
    }

    pub(super) fn state(&self) -> ContainerState<'_> {
        ContainerState {
            name: &self.container.name,
            baseline: self.baseline.as_deref(),
            enforcement: self.enforcement,
            late: self.place.late,
            counts: self.counts,
        }
    }
}

/// The start of a file, or nothing. A pipe in its place does not make us wait.
fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    if let Err(error) = file.and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes)) {
        log::debug!("cannot read {}: {error}", path.display());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
