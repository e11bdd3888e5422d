//! What an unprivileged worker may ask of root.
//!
//! Root sends a job. The worker then makes requests, one at a time, and ends with `Done` and its result.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::evidence::{Capture, FileId};
use crate::layout::Furnishing;
use crate::manifest::Gap;
use crate::program::Command;
use crate::service::Service;

/// The subject of a gap that says that the server's code does not load with its dependencies.
pub const BROKEN_DEPENDENCIES: &str = "dependencies";
/// Begins the subject of a gap that says which Python a package needs, such as `python 3.12`.
pub const NEEDS_PYTHON: &str = "python ";

/// The hidden command by which root starts a worker.
pub const WORKER_ROLE: &str = "__worker";

/// Each is answered with a `Result<T, String>`, whose `T` is named here.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Personalise(Personal),
    /// Stdin, stdout and stderr come with the answer.
    Launch(Command),
    /// `Option<Exit>`.
    Exit,
    Terminate,
    /// `Exit`.
    Kill,
    /// `CgroupSample`.
    Sample,
    /// A [`Capture`] of what the kernel saw and the server wrote.
    Capture,
    Furnish(Vec<Furnishing>),
    /// Removes these paths, except for those that were installed.
    Remove(Vec<String>),
    /// Sets the clock of what runs and of what is launched next. The answer names the running programs that do not
    /// read it, as a `Vec<String>`.
    SetClock(Clock),
    /// `bool`. If it is true, the open file comes with it.
    Open(String),
    /// An unconnected TCP socket in the sandbox's network comes with the answer.
    Socket {
        ipv6: bool,
    },
    /// Runs a program in an untraced sandbox of the service's own, which has no network and nothing of the server's.
    StartService(Service, Command),
    /// As `Exit`, for that program.
    ServiceExit(Service),
    /// As `Socket`, in that sandbox.
    ServiceSocket(Service),
    Progress(String),
    /// [`Closing`].
    Close,
    /// Not answered. The job's result follows.
    Done,
}

/// The parts of `/etc` that the worker chooses, once the container runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Personal {
    /// The gateway's authority, in PEM.
    pub authority: String,
    /// A line for `/etc/passwd` that is a canary.
    pub account: String,
}

/// What a container is doing at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CgroupSample {
    /// Some thread is running, waiting for a core, or waiting for the disk.
    pub busy: bool,
    /// The shortest timeout of a sleeping thread, on the clock that it reads.
    pub next_timer: Option<Duration>,
    pub cpu_time: Duration,
    /// How many threads there are, without the init process.
    pub threads: usize,
    /// Some process reads the real clock, though the sandbox has its own.
    pub has_real_clock: bool,
}

/// What root knows at the end of an audit.
#[derive(Default, Serialize, Deserialize)]
pub struct Closing {
    pub rest: Capture,
    pub furnished: Vec<(FileId, String)>,
    pub gaps: Vec<Gap>,
}
