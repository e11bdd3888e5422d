//! What root and an unprivileged worker say to each other.
//!
//! Root sends a [`Job`]. The worker then makes requests, one at a time, and ends with `Done` and its result.

use serde::{Deserialize, Serialize};

use crate::driver::Options;
use crate::evidence::{Capture, FileId};
use crate::gateway::Live;
use crate::install::{Installed, Order, Sources};
use crate::layout::Furnishing;
use crate::manifest::{Gap, Manifest};
use crate::sandbox::{Command, Personal};
use crate::target::{Entry, ServerSpec, Target};

/// A job in a sandbox comes with the gateway's sockets.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Comes with an archive, and gives a `Result<Project, String>`.
    Identify { name: String, entry: Option<Entry> },
    /// Gives a [`Fetched`].
    Fetch { order: Order, sources: Sources },
    /// Gives a `Result<Vec<Release>, Gap>`.
    Releases { target: Target, sources: Sources },
    /// Gives a [`Manifest`], and a file of evidence.
    Audit(Box<AuditJob>),
}

impl Job {
    /// Whether the worker relays traffic. If not, it has no network at all.
    pub fn needs_network(&self) -> bool {
        match self {
            Self::Identify { .. } => false,
            Self::Fetch { .. } | Self::Releases { .. } => true,
            Self::Audit(job) => job.settings.live.is_some(),
        }
    }
}

/// What was installed, or the manifest that says why nothing was.
pub type Fetched = Result<Installed, Box<Manifest>>;

#[derive(Serialize, Deserialize)]
pub struct AuditJob {
    pub spec: ServerSpec,
    pub installed: Installed,
    pub settings: Settings,
}

/// How every server of a run is exercised.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub driver: Options,
    /// Under `--network live`.
    pub live: Option<Live>,
}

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
    /// `Pulse`.
    Pulse,
    /// A [`Capture`] of what the kernel saw and the server wrote.
    Capture,
    Furnish(Vec<Furnishing>),
    /// `bool`. If it is true, the open file comes with it.
    Open(String),
    /// An unconnected TCP socket in the sandbox's network comes with the answer.
    Socket {
        ipv6: bool,
    },
    Progress(String),
    /// [`Closing`].
    Close,
    /// Not answered. The job's result follows.
    Done,
}

/// What root knows at the end of an audit.
#[derive(Default, Serialize, Deserialize)]
pub struct Closing {
    pub rest: Capture,
    pub furnished: Vec<(FileId, String)>,
    pub gaps: Vec<Gap>,
}
