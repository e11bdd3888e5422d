//! What a sandbox without an image sees of the host.

use std::path::Path;
use std::{fs, io};

use super::container::Bind;
use super::toolchain::Toolchain;

/// What the sandbox sees of the host, read-only: programs, libraries, and the tables that they need.
const FROM_HOST: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/services",
    "/etc/protocols",
    "/etc/mime.types",
];

/// Hidden: configuration under `/usr`, which can hold tokens, and what Docker hides of the kernel.
pub const MASKED: [&str; 14] = [
    "/usr/etc",
    "/usr/local/etc",
    "/usr/local/var",
    "/usr/src",
    "/proc/acpi",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/sys/firmware",
    "/sys/devices/virtual/dmi",
    "/sys/devices/virtual/powercap",
];

pub struct HostView {
    pub binds: Vec<Bind>,
    /// Symbolic links to make in the sandbox, and their targets.
    pub links: Vec<(String, String)>,
}

impl HostView {
    pub fn with(toolchain: &Toolchain) -> io::Result<Self> {
        let (mut binds, mut links) = (Vec::new(), toolchain.links.clone());
        for path in FROM_HOST.into_iter().filter(|path| Path::new(path).exists()) {
            match fs::read_link(path) {
                Ok(target) if !path.starts_with("/etc/") => {
                    links.push((path.into(), target.display().to_string()))
                }
                _ => binds.push(Bind::read_only(fs::canonicalize(path)?, path)),
            }
        }
        binds.extend(toolchain.binds.iter().cloned());
        Ok(Self { binds, links })
    }
}
