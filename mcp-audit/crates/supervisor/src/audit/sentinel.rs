//! A known open and a known connect in a container's cgroup. A tracer that misses them is blind.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use mcp_audit_model::evidence::{Action, Address, Event};
use nix::sched::{CloneFlags, setns};

use crate::own_program::own_program;
use crate::sandbox::Sandbox;

pub const ROLE: &str = "__sentinel";
pub(crate) const FILE: &str = "/proc/version";
/// In the sandbox's own network, where nothing listens while the sentinel runs.
pub(crate) const ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1));

/// Tests name another cgroup here, to show that blindness is noticed. It counts while it exists.
const WRONG_CGROUP: &str = "MCP_AUDIT_TEST_TRACE_CGROUP";

pub(crate) fn cgroup_to_follow(right: &Path) -> PathBuf {
    std::env::var_os(WRONG_CGROUP).map(PathBuf::from).filter(|wrong| wrong.exists()).unwrap_or(right.into())
}

pub fn run(sandbox: &Sandbox) -> Result<()> {
    let status =
        own_program(ROLE).arg(&sandbox.cgroup.folder).stdin(sandbox.network.try_clone()?).status()?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

/// The sentinel itself. Its stdin is the sandbox's network namespace.
pub fn main(cgroup: &Path) -> Result<()> {
    setns(io::stdin().as_fd(), CloneFlags::CLONE_NEWNET)?;
    fs::write(cgroup.join("cgroup.procs"), "0")?;
    File::open(FILE)?;
    // The try is what counts.
    let _ = TcpStream::connect_timeout(&ADDRESS, Duration::from_millis(100));
    Ok(())
}

/// Which of the sentinel's acts is not among these events.
pub fn missed(events: &[Event]) -> Option<&'static str> {
    let saw = |is: fn(&Action) -> bool| events.iter().any(|event| is(&event.action));
    if !saw(|action| matches!(action, Action::File { path, .. } if path == FILE)) {
        return Some("open");
    }
    (!saw(|action| matches!(action, Action::Socket { address: Address::Inet(ADDRESS), .. })))
        .then_some("connect")
}
