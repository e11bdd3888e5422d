//! Which of a manifest's hosts each tool may contact.

use std::collections::{HashMap, HashSet};

use mcp_audit_model::manifest::{Manifest, Phase, SocketKind};
use mcp_audit_targets::permits::{HostRule, Permit, Permits};

#[derive(Default)]
pub(super) struct ToolHosts {
    /// What the server contacts of its own accord, which it may do during any call.
    shared: Vec<HostRule>,
    own: HashMap<String, Vec<HostRule>>,
    /// Tools that the audit did not see at work, so that their hosts are unknown.
    unseen: HashSet<String>,
}

impl ToolHosts {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let unseen = manifest.coverage.tools.iter().filter(|(_, outcome)| !outcome.is_exercised());
        let mut hosts = Self { unseen: unseen.map(|(tool, _)| tool.clone()).collect(), ..Self::default() };
        for Permit { phase, contact, rule, .. } in Permits::of(manifest).contacts() {
            match phase {
                _ if contact.transport == SocketKind::Unix => {}
                Phase::Tool(tool) => hosts.own.entry(tool.clone()).or_default().push(rule),
                phase if phase.is_call() => {}
                _ => hosts.shared.push(rule),
            }
        }
        hosts
    }

    pub(super) fn allows(&self, tool: &str, fits: impl Fn(&HostRule) -> bool) -> bool {
        self.unseen.contains(tool)
            || self.shared.iter().chain(self.own.get(tool).into_iter().flatten()).any(fits)
    }
}
