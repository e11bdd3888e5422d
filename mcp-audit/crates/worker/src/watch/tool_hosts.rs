//! Which of a manifest's hosts each tool may contact.

use std::collections::{HashMap, HashSet};

use mcp_audit_model::manifest::{Manifest, Phase, SocketKind};
use mcp_audit_targets::permits::{HostRule, Permit, Permits};

#[derive(Default)]
pub(super) struct ToolHosts {
    /// What the server contacts of its own accord, which it may do during any call.
    shared: Vec<HostRule>,
    own: HashMap<String, Vec<HostRule>>,
    /// Tools that the audit saw at work. The hosts of any other are unknown.
    seen: HashSet<String>,
}

impl ToolHosts {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let outcomes = &manifest.coverage.tools;
        // A manifest that was written by hand may have only the phases.
        let with_a_phase = manifest.phases.keys().filter_map(|phase| match phase {
            Phase::Tool(tool) => Some(tool),
            _ => None,
        });
        let is_seen = |tool: &&String| outcomes.get(*tool).is_none_or(|outcome| outcome.is_exercised());
        let seen = outcomes.keys().chain(with_a_phase).filter(is_seen).cloned().collect();
        let mut hosts = Self { seen, ..Self::default() };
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
        !self.seen.contains(tool)
            || self.shared.iter().chain(self.own.get(tool).into_iter().flatten()).any(fits)
    }
}
