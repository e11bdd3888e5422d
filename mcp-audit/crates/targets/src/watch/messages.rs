//! What root and the worker of a `watch` say to each other.
//!
//! Root asks and the worker answers, so the worker can ask nothing of root. It names only runs that root has
//! begun, and never a file.

use std::net::{IpAddr, SocketAddr};

use mcp_audit_model::evidence::{Losses, Time};
use mcp_audit_model::manifest::{Gap, Manifest, Server};
use mcp_audit_model::watch::{Enforcement, Notice, Permits, Signal};
use serde::{Deserialize, Serialize};

use super::allow::AllowList;
use super::container::Container;

/// It comes with a channel for [`Question`]s and, if manifests are learnt, a second for [`Merge`]s.
#[derive(Serialize, Deserialize)]
pub struct WatchJob {
    pub allowed: AllowList,
    pub enforcement: Enforcement,
}

/// One run of a container, from a start to an end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub u64);

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// An approved manifest. Gives `()`.
    Approve(Box<Manifest>),
    /// Gives a [`RunRules`].
    Begin(RunId, Box<RunStart>),
    /// No manifest is approved any more, and this is the allow-list. Gives `()`.
    StartOver(AllowList),
    /// Holds a run to what is approved now. Gives a [`RunRules`], whose permits are absent if they are the same.
    Renew(RunId),
    /// Gives a [`Judgement`]. With a time, what was put off and is due by then is judged too.
    Judge(Vec<(RunId, RunUpdate)>, Option<Time>),
    /// Gives `()`.
    End(RunId),
    /// The container with this id has been removed. Gives `()`.
    Forget(String),
}

/// A container, and what only root can read of it.
#[derive(Default, Serialize, Deserialize)]
pub struct RunStart {
    pub container: Container,
    /// Whether it was there before it was followed, and if so its processes. A 0 stands for any that cannot be told.
    pub late: bool,
    pub processes: Vec<u32>,
    /// Since when the cgroup programs have covered it.
    pub tapped: Option<Time>,
    /// The text of these two files.
    pub resolv_conf: String,
    pub hosts: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RunRules {
    /// The name of its manifest, or why it has none. Absent if no manifest at all is approved.
    pub baseline: Option<Result<String, String>>,
    /// Absent if nothing is to be enforced.
    pub permits: Option<Permits>,
}

#[derive(Serialize, Deserialize)]
pub enum RunUpdate {
    Signals(Vec<Signal>),
    /// Its losses have grown to these.
    Lost(Losses),
    /// All that are in its cgroup now, since a fork may have been lost.
    Processes(Vec<u32>),
    /// Addresses of approved names, which it looked up under an earlier agent. A port of 0 is any.
    Inherited(Vec<SocketAddr>),
    /// Something else about it went unseen.
    Gap(Gap),
    /// No signal will come to explain what was put off.
    Closed,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Judgement {
    pub reports: Vec<(RunId, RunReport)>,
    /// When the first thing that was put off is due.
    pub due: Option<Time>,
}

/// What is new about one run.
#[derive(Default, Serialize, Deserialize)]
pub struct RunReport {
    /// Root adds which container they are about.
    pub notices: Vec<Notice>,
    /// The addresses that approved names were answered with, each with a port.
    pub admitted: Vec<(IpAddr, u16)>,
    /// Once its entry point runs: whether that was before the cgroup programs covered it.
    pub late: Option<bool>,
    /// Whether there is something to add to its manifest.
    pub has_learnt: bool,
}

impl RunReport {
    pub fn is_empty(&self) -> bool {
        self.notices.is_empty() && self.admitted.is_empty() && self.late.is_none() && !self.has_learnt
    }
}

/// Gives a manifest with what has been learnt added, or none if nothing changes. Root then sends a `bool`:
/// whether that is now on disk.
#[derive(Serialize, Deserialize)]
pub struct Merge {
    /// As [`Container::server`] names it.
    pub learnt_of: Server,
    /// What the manifest must be called.
    pub server: Server,
    pub stored: Option<Manifest>,
}
