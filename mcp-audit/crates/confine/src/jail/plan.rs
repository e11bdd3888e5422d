//! What a jail is made of, and the messages between its first process and ours.

use std::net::SocketAddr;
use std::path::PathBuf;

use mcp_audit_model::ending::Exit;
use mcp_audit_model::program::Command;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// In the order to mount them.
    pub mounts: Vec<Mount>,
    /// Symbolic links, and their targets.
    pub links: Vec<(String, String)>,
    /// Those that must be there, if only empty.
    pub folders: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Mount {
    /// A file or folder of the host's.
    Host { from: PathBuf, at: PathBuf, writable: bool },
    /// A folder of the host's, whose changes go to `upper`.
    Layered { from: PathBuf, at: PathBuf, upper: PathBuf, work: PathBuf },
    /// What the jail already has at `from`, if anything. Links there lead nowhere outside it.
    Again { from: PathBuf, at: PathBuf, writable: Option<bool> },
    /// Covers whatever is there.
    Blank(PathBuf),
}

impl Mount {
    pub(crate) fn host(from: impl Into<PathBuf>, at: impl Into<PathBuf>, writable: bool) -> Self {
        Self::Host { from: from.into(), at: at.into(), writable }
    }
}

/// What we ask of the first process.
#[derive(Serialize, Deserialize)]
pub(super) enum Control {
    /// Comes with stdin, stdout and stderr. The jail ends with this program.
    Launch(Launch),
    /// An unconnected TCP socket in the jail's network comes with the answer.
    Socket {
        ipv6: bool,
    },
    Terminate,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    /// With its whole environment.
    pub command: Command,
    /// The trust store, in PEM.
    pub certificates: String,
    /// As a manifest names them. The kernel runs no others. Absent if any may run.
    pub programs: Option<Vec<String>>,
}

/// What the first process tells us.
#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    /// Is answered with a [`Verdict`].
    Attempt(Attempt),
    /// Comes with the listener that [`Verdict::Serve`] asked for.
    Listener,
    Ended(Result<Exit, String>),
}

/// A system call that waits for our word. It is no guard, since the caller can change its arguments meanwhile.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Attempt {
    Connect(SocketAddr),
    Listen(SocketAddr),
    /// The program as it was named, and without links.
    Run {
        named: String,
        real: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Pass,
    /// Passes a connection, once a listener of ours is where it leads.
    Serve,
    Refuse,
}
