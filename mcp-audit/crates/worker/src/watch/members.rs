//! Tells a container's processes from the runtime's, which set it up from inside its cgroup.
//!
//! The runtime's process is forked outside. It becomes the container's when it runs the entry point, a
//! health check or an operator's `docker exec`. Every process that the container forks is a member at once.
//!
//! Anything else that is moved into the cgroup looks the same until it runs something. So only what a runtime
//! has reason to do is left out meanwhile.

use std::collections::{HashMap, HashSet};

use mcp_audit_analysis::observe::{Normalizer, sensitivity};
use mcp_audit_model::evidence::{Action, Address, Event, Exec, Time};
use mcp_audit_model::manifest::{Access, Outcome, Privilege, Sensitivity};
use mcp_audit_targets::watch::Container;

use super::homes;

/// The most processes that are told apart. Beyond it, every process is taken for the server's.
const PROCESS_LIMIT: usize = 1 << 16;
/// Without an engine, a process may be moved into a cgroup and never run anything else.
const SET_UP_NANOSECONDS: u64 = 2_000_000_000;
/// A service manager connects its service to the journal, and looks its user up.
const SET_UP_SOCKETS: [&str; 5] = ["/run/systemd/", "/run/dbus/", "/run/nscd/", "/var/run/nscd/", "/dev/log"];
/// Programs that run themselves again inside the cgroup, and the argument that they then have.
const LAUNCHERS: [(&str, &str); 2] = [("runc", "init"), ("systemd-executor", "--deserialize")];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ProcessRole {
    Runtime,
    /// Only in the event in which the runtime runs the entry point.
    Entry,
    Server,
    HealthCheck,
    /// Started from outside, as by `docker exec`.
    Visitor,
}

pub(super) struct Members {
    /// Each with the time of its first event.
    roles: HashMap<u32, (ProcessRole, Time)>,
    /// The runtime's processes that have mounted something, and so are building a root.
    builders: HashSet<u32>,
    /// Whether it has processes whose ids we were not told.
    has_unlisted: bool,
    has_started: bool,
    has_engine: bool,
    health_check: Vec<String>,
}

impl Members {
    /// A container that has started already has processes.
    pub(super) fn new(container: &Container, processes: &[u32]) -> Self {
        let (has_engine, health_check) = (!container.is_cgroup(), container.health_check.clone());
        let mut members = Self {
            roles: HashMap::new(),
            builders: HashSet::new(),
            has_unlisted: false,
            has_started: false,
            has_engine,
            health_check,
        };
        members.recount(processes);
        members
    }

    /// Takes whoever is in the cgroup for the server, since its fork may not have been seen.
    pub(super) fn recount(&mut self, processes: &[u32]) {
        let role = |pid: u32| self.roles.get(&pid).filter(|(role, _)| *role != ProcessRole::Runtime).copied();
        self.roles =
            processes.iter().map(|&pid| (pid, role(pid).unwrap_or((ProcessRole::Server, Time(0))))).collect();
        self.builders.clear();
        self.has_unlisted = processes.contains(&0);
        self.has_started |= !self.roles.is_empty();
    }

    /// Whose event this is.
    pub(super) fn role_in(&mut self, event: &Event) -> ProcessRole {
        let (pid, is_full) = (event.pid, self.roles.len() >= PROCESS_LIMIT);
        let known = self.roles.get(&pid).copied();
        let stranger = if is_full || self.has_unlisted { ProcessRole::Server } else { ProcessRole::Runtime };
        let (was, since) = known.unwrap_or((stranger, event.time));
        let role = match &event.action {
            _ if was != ProcessRole::Runtime => was,
            Action::Exec(exec) if event.outcome == Outcome::Allowed && !is_launcher(exec) => {
                self.entrant(exec)
            }
            _ if !self.has_engine && event.time.0.saturating_sub(since.0) > SET_UP_NANOSECONDS => {
                ProcessRole::Server
            }
            _ => ProcessRole::Runtime,
        };
        let lasting = if role == ProcessRole::Entry { ProcessRole::Server } else { role };
        match event.action {
            Action::Exit => _ = self.roles.remove(&pid),
            _ if is_full && known.is_none() => {}
            _ if known != Some((lasting, since)) => _ = self.roles.insert(pid, (lasting, since)),
            _ => {}
        }
        if let (Action::Fork { child }, false) = (&event.action, is_full) {
            self.roles.insert(*child, (lasting, event.time));
        }
        match event.action {
            _ if role != ProcessRole::Runtime || event.action == Action::Exit => {
                _ = self.builders.remove(&pid)
            }
            _ if self.builders.len() >= PROCESS_LIMIT => {}
            Action::Privileged(Privilege::Mount) if event.outcome == Outcome::Allowed => {
                _ = self.builders.insert(pid)
            }
            Action::Fork { child } if self.builders.contains(&pid) => _ = self.builders.insert(child),
            _ => {}
        }
        role
    }

    /// Whose a seeming runtime's event is, if it is no part of setting a container up.
    pub(super) fn beyond_set_up(&self, event: &Event, normalizer: &Normalizer<'_>) -> Option<ProcessRole> {
        let is_building = self.builders.contains(&event.pid);
        let matters = |path: &str, access| {
            let rooted = normalizer.rooted(path);
            match (sensitivity(&rooted, access), is_building) {
                _ if access == Access::Check => false,
                // It makes a mount point for each of the container's files, whatever that is called.
                (kind, true) => {
                    access == Access::Read
                        && matches!(
                            kind,
                            Some(
                                Sensitivity::PrivateKey
                                    | Sensitivity::Credentials
                                    | Sensitivity::PersonalData
                            )
                        )
                }
                (Some(kind), false) => kind != Sensitivity::Accounts || access.changes(),
                (None, false) => homes::spelling(&rooted, access, event.outcome).is_some(),
            }
        };
        let is_beyond = match &event.action {
            Action::Socket { address: Address::Inet(_), .. } => true,
            Action::Socket { address: Address::Unix(path), .. } => {
                self.has_engine || !SET_UP_SOCKETS.iter().any(|start| path.starts_with(start))
            }
            Action::Privileged(tried) => {
                !matches!(tried, Privilege::Mount | Privilege::Namespace | Privilege::Bpf)
            }
            Action::File { path, access, to, .. } => {
                matters(path, *access) || to.as_ref().is_some_and(|to| matters(to, Access::Write))
            }
            Action::Fork { .. } | Action::Exec(_) | Action::Exit => false,
        };
        is_beyond.then_some(if self.has_engine { ProcessRole::Visitor } else { ProcessRole::Server })
    }

    fn entrant(&mut self, exec: &Exec) -> ProcessRole {
        let check = &self.health_check;
        // The name by which a script was run is its path.
        let is_check = !check.is_empty()
            && exec.args.get(1..) == check.get(1..)
            && exec.path.ends_with(check[0].trim_start_matches('.'));
        match std::mem::replace(&mut self.has_started, true) {
            false => ProcessRole::Entry,
            true if is_check => ProcessRole::HealthCheck,
            true if self.has_engine => ProcessRole::Visitor,
            true => ProcessRole::Server,
        }
    }
}

fn is_launcher(exec: &Exec) -> bool {
    let [name, first, ..] = &exec.args[..] else { return false };
    LAUNCHERS.iter().any(|(program, argument)| {
        first == argument && (name.contains(program) || exec.image.contains(program))
    })
}
