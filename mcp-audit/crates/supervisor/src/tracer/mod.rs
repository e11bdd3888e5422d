//! Watches cgroups from the kernel.
//!
//! One set of probes serves every server. They filter by cgroup, drop repeats, and write to one ring, from
//! which one collector sorts records into an inbox per server. A record is decoded when it is drained.
//! An audit drains a [`Trace`] phase by phase, and `watch` reads a [`Feed`].

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod accounts;
mod architecture;
mod btf;
mod calls;
mod collector;
mod decode;
mod direct_reads;
mod error;
mod feed;
mod guards;
mod layouts;
mod limits;
mod pins;
mod preflight;
mod probes;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod shared_calls;
mod slot;
mod taps;
mod text;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcp_audit_model::evidence::{Event, Losses};
use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};

use self::collector::{Collector, lock};

pub use mcp_audit_model::watch::{Permits, Signal};

pub use self::collector::Totals;
#[doc(hidden)]
pub use self::decode::events as decode_records;
pub use self::error::TracerError;
pub use self::feed::{Feed, Held, Holding};
pub use self::limits::Limits;
pub use self::pins::lift;
pub use self::preflight::preflight;
pub use self::slot::Slot;

/// How long a drain waits for a record that is stuck behind one still being written.
const STRAGGLER_WAIT: Duration = Duration::from_secs(2);
/// More records than this are decoded off the runtime's threads, which the collector needs.
const INLINE_DECODE_BYTES: usize = 256 << 10;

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

    /// Whether this kernel has taken the faster variant of the probes.
    pub fn reads_directly(&self) -> bool {
        lock(&self.0).reads_directly()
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
