//! What the tracer saw.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::manifest::{Access, Outcome, Privilege, SocketKind};

/// Nanoseconds on the monotonic clock, which the probes and the gateway share.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    pub fn after(self, wait: std::time::Duration) -> Self {
        Self(self.0.saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    #[cfg(target_os = "linux")]
    pub fn now() -> Self {
        let now = nix::time::ClockId::CLOCK_MONOTONIC.now().expect("Linux has a monotonic clock");
        Self(std::time::Duration::from(now).as_nanos() as u64)
    }

    /// Without probes there is no clock to share.
    #[cfg(not(target_os = "linux"))]
    pub fn now() -> Self {
        static START: std::sync::LazyLock<std::time::Instant> =
            std::sync::LazyLock::new(std::time::Instant::now);
        Self(START.elapsed().as_nanos() as u64)
    }
}

/// One thing that a process did. Paths are absolute, as the container sees them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub time: Time,
    /// The process (not the thread), as mcp-audit's own pid namespace numbers it.
    pub pid: u32,
    pub action: Action,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// A new process, not a new thread.
    Fork {
        child: u32,
    },
    Exec(Exec),
    /// The process's last thread ended.
    Exit,
    File {
        /// The real path of what was opened; for anything else, the caller's path made absolute.
        path: String,
        access: Access,
        /// Known for successful opens.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<FileId>,
        /// The new name that a rename or link gave `path`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        to: Option<String>,
    },
    Socket {
        operation: SocketOperation,
        transport: SocketKind,
        address: Address,
    },
    Privileged(Privilege),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Exec {
    /// What the caller asked to run, made absolute: for a script, the script.
    pub path: String,
    /// The real path of the file that now runs: for a script, its interpreter. Empty for a failed try.
    pub image: String,
    /// The whole argument list, its own name first.
    pub args: Vec<String>,
    pub parent: u32,
    /// What descriptors 0, 1 and 2 are.
    pub stdio: [Stream; 3],
    /// The new process's id inside its own pid namespace, by which it appears under `/proc` there.
    pub inner_pid: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    #[default]
    Other,
    /// An IPv4 or IPv6 socket.
    Network,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SocketOperation {
    Connect,
    /// A send that names its destination: unconnected UDP, or TCP Fast Open.
    Send,
    Bind,
    Listen,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Address {
    Inet(SocketAddr),
    /// An absolute path, or `@NAME` for an abstract socket.
    Unix(String),
}

/// What the tracer could not deliver for one server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Losses {
    /// Events dropped because the ring, a map or the collector's share of memory was full.
    pub lost: u64,
    /// Events delivered with a path or an argument list cut short.
    pub cut: u64,
    /// Pointers that could not be read.
    pub unreadable: u64,
    /// 32-bit calls and io_uring operations that went through undecoded.
    pub undecoded: u64,
}

impl std::ops::AddAssign for Losses {
    fn add_assign(&mut self, more: Self) {
        self.lost += more.lost;
        self.cut += more.cut;
        self.unreadable += more.unreadable;
        self.undecoded += more.undecoded;
    }
}
