//! What this machine must have for the probes and sandboxes. Each error names the cure.

use anyhow::{Context, Result, ensure};

use crate::sandbox::cgroup;

/// A need, and the test of it, which says what it found.
pub type Check = (&'static str, fn() -> Result<String>);

pub const CHECKS: [Check; 3] = [("root", root), ("kernel", kernel), ("cgroups", cgroups)];

/// Fails with the first need that is not met.
pub fn require() -> Result<()> {
    CHECKS.iter().try_for_each(|(_, check)| check().map(drop))
}

fn root() -> Result<String> {
    const CAP_SYS_ADMIN: u64 = 1 << 21;
    ensure!(
        nix::unistd::geteuid().is_root(),
        "loading probes and making sandboxes needs root; run `sudo env \"PATH=$PATH\" mcp-audit …`, \
         which keeps your Node and Python"
    );
    let status =
        procfs::process::Process::myself().and_then(|me| me.status()).context("/proc is not mounted")?;
    ensure!(
        status.capeff & CAP_SYS_ADMIN != 0,
        "root has no CAP_SYS_ADMIN here; in a container, add --privileged"
    );
    Ok("running as root".into())
}

fn kernel() -> Result<String> {
    crate::tracer::preflight()?;
    Ok(format!("Linux {}, with BTF", nix::sys::utsname::uname()?.release().display()))
}

fn cgroups() -> Result<String> {
    let folder = cgroup::unified()?;
    let writable =
        nix::unistd::access(&folder, nix::unistd::AccessFlags::W_OK) != Err(nix::errno::Errno::EROFS);
    ensure!(writable, "{} is read-only; in a container, add --privileged --cgroupns=host", folder.display());
    Ok(format!("cgroup v2 at {}", folder.display()))
}
