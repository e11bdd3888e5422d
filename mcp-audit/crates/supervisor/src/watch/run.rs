//! One run of a container, and what only root can read of it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use mcp_audit_model::evidence::Time;
use mcp_audit_model::manifest::{Gap, GapCode};
use mcp_audit_model::watch::{ContainerState, Counts, Enforcement};
use mcp_audit_targets::watch::Container;
use mcp_audit_targets::watch::messages::{RunId, RunStart};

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
    /// Those of its nested cgroups too. One that our pid namespace has no number for is 0.
    pub(super) fn processes(&self) -> io::Result<Vec<u32>> {
        let mut pids = Vec::new();
        for entry in walkdir::WalkDir::new(&self.folder) {
            let listed = entry.map_err(io::Error::from).and_then(|entry| match entry.file_type().is_dir() {
                true => fs::read_to_string(entry.path().join("cgroup.procs")),
                false => Ok(String::new()),
            });
            // A cgroup that has been removed has no processes, and a threaded one's are listed above it.
            let is_empty = |error: &io::Error| {
                error.kind() == ErrorKind::NotFound
                    || matches!(error.raw_os_error(), Some(libc::ENODEV | libc::EOPNOTSUPP))
            };
            match listed {
                Err(error) if is_empty(&error) => {}
                listed => pids.extend(listed?.lines().filter_map(|line| line.parse::<u32>().ok())),
            }
        }
        Ok(pids)
    }

    pub(super) fn is_gone(&self) -> bool {
        !self.folder.metadata().is_ok_and(|folder| folder.ino() == self.id)
    }
}

pub(super) struct Run {
    pub id: RunId,
    pub container: Container,
    pub place: Place,
    /// The name of its manifest.
    pub baseline: Option<String>,
    pub enforcement: Enforcement,
    /// Whether it should have rules, and they could not be put in force. An earlier agent's then stay.
    pub lacks_rules: bool,
    pub counts: Counts,
    /// Runs of the probes that the kernel skipped meanwhile.
    pub skipped_probe_runs: u64,
}

impl Run {
    pub(super) fn new(id: RunId, container: Container, place: Place) -> Self {
        let (enforcement, counts) = (Enforcement::Off, Counts::default());
        Self {
            id,
            container,
            place,
            baseline: None,
            enforcement,
            lacks_rules: false,
            counts,
            skipped_probe_runs: 0,
        }
    }

    /// The container may have written the two files, so they are only copied. What cannot be read is a gap.
    pub(super) fn start(&self) -> (RunStart, Vec<Gap>) {
        let mut gaps = Vec::new();
        let processes = if self.place.late { self.place.processes() } else { Ok(Vec::new()) };
        let processes = processes.unwrap_or_else(|error| {
            gaps.push(Gap::new(GapCode::EventsLost, format!("cannot list its processes: {error}")));
            vec![0]
        });
        let [resolv_conf, hosts] = [&self.container.resolv_conf, &self.container.hosts].map(|path| {
            let (text, gap) = self.read_names(path);
            gaps.extend(gap.map(|gap| gap.about(path.display().to_string())));
            text
        });
        let (container, late, tapped) =
            (self.container.clone(), self.place.late, self.place.tapped.as_ref().ok().copied());
        (RunStart { container, late, processes, tapped, resolv_conf, hosts }, gaps)
    }

    fn read_names(&self, path: &Path) -> (String, Option<Gap>) {
        let unknown =
            |cause: String| format!("{} {cause}, so some addresses may lack their names", path.display());
        match read(path) {
            Ok(bytes) => {
                let cut =
                    (bytes.len() as u64 > FILE_BYTES).then(|| format!("is over {} KiB", FILE_BYTES >> 10));
                (
                    String::from_utf8_lossy(&bytes).into(),
                    cut.map(|cut| Gap::new(GapCode::LimitReached, unknown(cut))),
                )
            }
            // An engine removes a container's files after its cgroup, and a host need not have them.
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && (!path.is_absolute() || self.container.is_cgroup() || self.place.is_gone()) =>
            {
                (String::new(), None)
            }
            Err(error) => (
                String::new(),
                Some(Gap::new(GapCode::EventsLost, unknown(format!("cannot be read ({error})")))),
            ),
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

/// Up to a byte more than the limit. A pipe in the file's place does not make us wait.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    file.take(FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
}
