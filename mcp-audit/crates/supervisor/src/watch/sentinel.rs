//! Proves that the probes still see: a process opens a file and a connection in a cgroup of its own.
//!
//! Unlike an audit's sentinel it is a plain fork, since a program that calls `watch` as a library has agreed
//! to be run again only as the worker.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use procfs::process::Process;

use crate::audit::sentinel::{ADDRESS, FILE, cgroup_to_follow};
use crate::sandbox::cgroup;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(1);

/// An empty cgroup under our own, where a service manager clears away whatever we leave.
pub(super) struct Sentinel(PathBuf);

impl Sentinel {
    pub(super) fn new() -> Result<Self> {
        let own = Process::myself()?.cgroups()?.into_iter().find(|cgroup| cgroup.hierarchy == 0);
        let parent =
            cgroup::unified()?.join(own.context("we are in no cgroup")?.pathname.trim_start_matches('/'));
        let folder = parent.join(format!("mcp-audit-sentinel-{:08x}", rand::random::<u32>()));
        fs::create_dir(&folder).with_context(|| format!("cannot make a cgroup in {}", parent.display()))?;
        Ok(Self(folder))
    }

    pub(super) fn cgroup(&self) -> PathBuf {
        cgroup_to_follow(&self.0)
    }

    /// Returns once it has acted, with its process id.
    pub(super) fn act(&self) -> Result<u32> {
        let door = File::options().write(true).open(self.0.join("cgroup.procs"))?;
        // SAFETY: the child only makes system calls, with no allocation and no lock, and then ends.
        let ForkResult::Parent { child } = (unsafe { fork() })? else {
            let failed = act_in(&door).is_err();
            // SAFETY: it ends the child without running anything of the parent's.
            unsafe { libc::_exit(failed.into()) }
        };
        let deadline = Instant::now() + TIME_LIMIT;
        loop {
            match waitpid(child, Some(WaitPidFlag::WNOHANG))? {
                WaitStatus::Exited(_, 0) => return Ok(child.as_raw().unsigned_abs()),
                WaitStatus::StillAlive if Instant::now() < deadline => thread::sleep(POLL),
                WaitStatus::StillAlive => {
                    kill(child, Signal::SIGKILL).and_then(|()| waitpid(child, None))?;
                    bail!("it took more than {} seconds", TIME_LIMIT.as_secs());
                }
                _ => bail!("it could not enter a network and a cgroup of its own"),
            }
        }
    }
}

fn act_in(mut door: &File) -> std::io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNET)?;
    door.write_all(b"0")?;
    // The tries are what counts. A short path is made a C string on the stack.
    let _ = (File::open(Path::new(FILE)), TcpStream::connect(ADDRESS));
    Ok(())
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.0) {
            log::debug!("cannot remove {}: {error}", self.0.display());
        }
    }
}
