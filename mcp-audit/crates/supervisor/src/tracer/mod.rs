//! Watches cgroups from the kernel.
//!
//! One set of probes serves every server. They filter by cgroup, drop repeats, and write to one ring, from
//! which one collector sorts records into an inbox per server. A record is decoded when it is drained.
//! An audit drains a [`Trace`] phase by phase, and `watch` reads a [`Feed`].

mod accounts;
mod btf;
mod calls;
mod collector;
mod decode;
mod feed;
mod guards;
mod preflight;
mod probes;
mod taps;
mod text;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mcp_audit_model::evidence::{Event, Losses};
use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};

use self::collector::Collector;

pub use self::collector::Totals;
#[doc(hidden)]
pub use self::decode::events as decode_records;
pub use self::feed::{Feed, Held, Holding, Signal, Slot};
pub use self::guards::Permits;
pub use self::preflight::preflight;

/// How long a drain waits for a record that is stuck behind one still being written.
const STRAGGLER_WAIT: Duration = Duration::from_secs(2);
/// More records than this are decoded off the runtime's threads, which the collector needs.
const INLINE_DECODE_BYTES: usize = 256 << 10;

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum TracerError {
    #[error("the tracer does not support {0} yet; run mcp-audit on an x86_64 Linux machine")]
    Architecture(&'static str),
    #[error("Linux {0} is too old for the tracer; run mcp-audit on Linux 5.15 or later")]
    OldKernel(String),
    #[error(
        "cannot read the kernel's type information in {path}: {0}; use a kernel built with \
         CONFIG_DEBUG_INFO_BTF=y, as those of Debian, Ubuntu and Fedora are, with /sys mounted",
        path = btf::PATH
    )]
    NoBtf(Cause),
    #[error("this kernel has no `{0}`, which the probes read; please report that, with `uname -r`")]
    UnknownLayout(&'static str),
    #[error(
        "the kernel does not let this process load eBPF programs; run mcp-audit as root, on the host or in \
         a privileged container, with kernel lockdown not set to `confidentiality`"
    )]
    NotPermitted,
    #[error("cannot {action}: {cause}; please report that, with `uname -r` and the output under -v")]
    Kernel { action: String, cause: Cause },
    #[error("cannot follow {}: {cause}; give a folder of the cgroup2 file system", path.display())]
    Cgroup { path: PathBuf, cause: io::Error },
    #[error("cannot follow more than {} cgroups at once", mcp_audit_common::SERVERS)]
    TooManyServers,
}

/// How much memory tracing may use.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The size of the ring that all servers share, rounded up to a power of two.
    pub ring_bytes: u32,
    /// How many bytes of file events one server may have waiting for a drain. Other events may take a
    /// quarter more, so that a flood of opens does not hide an exec or a connect.
    pub inbox_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { ring_bytes: 16 << 20, inbox_bytes: 32 << 20 }
    }
}

/// The loaded probes. They are attached only while something is followed.
#[derive(Clone)]
pub struct Tracer(Arc<Mutex<Collector>>);

impl Tracer {
    /// Loads the probes and spawns the collector. It needs root, and a tokio runtime.
    pub fn start() -> Result<Self, TracerError> {
        Self::start_with(Limits::default())
    }

    pub fn start_with(limits: Limits) -> Result<Self, TracerError> {
        Collector::start(limits).map(Self)
    }

    /// Records what happens in a cgroup, and in those nested in it, until the result is dropped.
    pub fn follow(&self, cgroup: &Path) -> Result<Trace, TracerError> {
        let failed = |cause| TracerError::Cgroup { path: cgroup.to_owned(), cause };
        let id = cgroup_id(cgroup).map_err(failed)?;
        let mut collector = lock(&self.0);
        if collector.follows(id) {
            return Err(failed(io::Error::other("it is followed already")));
        }
        Ok(Trace { tracer: self.clone(), server: collector.follow(id)? })
    }
}

/// The id by which the kernel knows a cgroup is its folder's inode number.
pub fn cgroup_id(folder: &Path) -> io::Result<u64> {
    let metadata = folder.metadata()?;
    if !metadata.is_dir() || statfs(folder)?.filesystem_type() != CGROUP2_SUPER_MAGIC {
        return Err(io::Error::other("it is not a cgroup"));
    }
    Ok(metadata.ino())
}

fn lock(collector: &Mutex<Collector>) -> MutexGuard<'_, Collector> {
    collector.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One followed cgroup.
pub struct Trace {
    tracer: Tracer,
    server: u32,
}

impl Trace {
    /// Everything that has happened since the last drain, in order, and what was lost meanwhile.
    /// It starts a new epoch: what a process did before is recorded again if it does it again.
    pub async fn drain(&self) -> (Vec<Event>, Losses) {
        let boundary = lock(&self.tracer.0).close_epoch(self.server);
        let deadline = Instant::now() + STRAGGLER_WAIT;
        while !lock(&self.tracer.0).collect_to(&boundary) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let (records, losses) = lock(&self.tracer.0).take(&boundary);
        if records.len() <= INLINE_DECODE_BYTES {
            return decode::events(&records, losses);
        }
        let decoding = tokio::task::spawn_blocking(move || decode::events(&records, losses));
        decoding.await.unwrap_or((Vec::new(), Losses { lost: losses.lost + 1, ..losses }))
    }

    /// What has become of this cgroup's records since it was followed.
    pub fn totals(&self) -> Totals {
        lock(&self.tracer.0).totals(self.server)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        lock(&self.tracer.0).unfollow(self.server);
    }
}
