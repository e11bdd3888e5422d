//! Starts the unprivileged process in which a server's bytes are read.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use mcp_audit_model::channel::Channel;
use mcp_audit_model::protocol::WORKER_ROLE;
use mcp_audit_targets::job::Job;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};

use crate::own_program::own_program;

/// Not the sandbox's user, so that neither can signal or read the other.
pub(crate) const WORKER_ID: u32 = 61001;
/// The address space that a worker may use.
const WORKER_MEMORY: u64 = 8 << 30;
/// The user's variables that a worker gets when it fetches an address by itself.
const NETWORK_SETTINGS: [&str; 6] =
    ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// It is killed when this is dropped, and when the thread that started it ends.
pub(crate) struct Worker {
    process: Child,
    pub channel: Channel,
}

impl Worker {
    pub(crate) fn start(job: &Job, descriptors: &[OwnedFd]) -> Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let mut command = own_program(WORKER_ROLE);
        command.stdin(theirs).stdout(Stdio::null());
        if log::log_enabled!(log::Level::Debug) {
            command.arg("--verbose");
        }
        let needs_network = job.needs_network();
        if matches!(job, Job::Download { .. } | Job::Pull { .. } | Job::Remote(_)) {
            let is_for_it = |name: &OsString| NETWORK_SETTINGS.iter().any(|it| name.eq_ignore_ascii_case(it));
            command.envs(std::env::vars_os().filter(|(name, _)| is_for_it(name)));
        }
        // `run` has no privileges to drop.
        if Uid::effective().is_root() {
            // SAFETY: `drop_privileges` makes only system calls, with no allocation and no lock.
            unsafe { command.pre_exec(move || Ok(drop_privileges(needs_network)?)) };
        }
        let worker =
            Self { process: command.spawn().context("cannot start an unprivileged worker")?, channel };
        drop(command);
        worker.channel.send(job, descriptors).context("the worker died at once")?;
        Ok(worker)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Without CAP_KILL the signal is refused, and to wait then would be to wait for ever.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn drop_privileges(needs_network: bool) -> nix::Result<()> {
    if !needs_network {
        unshare(CloneFlags::CLONE_NEWNET)?;
    }
    // What our own caller left open is not the worker's. An old container runtime may filter the call.
    // SAFETY: it takes no pointer, and only marks descriptors.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, descriptors, descriptors)?;
    setrlimit(Resource::RLIMIT_AS, WORKER_MEMORY, WORKER_MEMORY)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    setgroups(&[] as &[Gid])?;
    setgid(Gid::from_raw(WORKER_ID))?;
    setuid(Uid::from_raw(WORKER_ID))?;
    prctl::set_no_new_privs()?;
    prctl::set_pdeathsig(Signal::SIGKILL)
}
