//! What a manifest permits a server to do: the one reading that `policy`, `watch` and `run` share.

mod condemned;
mod pattern;
mod settings;

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Contact, Facts, FindingCode, Manifest, Phase};

pub use self::condemned::Condemned;
pub use self::pattern::{Glob, HostRule, Hosts, InvalidHost, is_local};
pub use self::settings::{hosts_in, hosts_set_by, setting_values};

#[derive(Clone, Copy)]
pub struct Permits<'a> {
    manifest: &'a Manifest,
    installing: bool,
}

/// A contact that a phase made, and the hosts that it stands for.
pub struct Permit<'a> {
    pub phase: &'a Phase,
    pub contact: &'a Contact,
    pub rule: HostRule,
    /// Whether the audit made up the setting that chose it, so that the user's own setting names the real one.
    pub is_invented: bool,
}

impl<'a> Permits<'a> {
    /// For the server as it runs. What an install did is no licence for that.
    pub fn of(manifest: &'a Manifest) -> Self {
        Self { manifest, installing: false }
    }

    pub fn of_install(manifest: &'a Manifest) -> Self {
        Self { manifest, installing: true }
    }

    pub fn manifest(self) -> &'a Manifest {
        self.manifest
    }

    pub fn phases(self) -> impl Iterator<Item = (&'a Phase, &'a Facts)> + Clone {
        self.manifest.phases.iter().filter(move |(phase, _)| (**phase == Phase::Install) == self.installing)
    }

    pub fn contacts(self) -> impl Iterator<Item = Permit<'a>> {
        let learnt = &self.manifest.conditions.learnt;
        self.phases().flat_map(move |(phase, facts)| {
            facts.network.iter().map(move |contact| Permit {
                phase,
                contact,
                rule: host_rule(&contact.host, contact.port, contact.origin.argument.is_some()),
                is_invented: contact.origin.setting.as_ref().is_some_and(|it| learnt.contains(it)),
            })
        })
    }

    /// Names that may be resolved, and not contacted.
    pub fn lookups(self) -> impl Iterator<Item = HostRule> {
        let lookups = self.phases().flat_map(|(_, facts)| &facts.lookups);
        lookups.map(|it| host_rule(&it.host, 0, it.origin.argument.is_some()))
    }

    /// Each is a bare name, or a path that may hold placeholders.
    pub fn programs(self) -> BTreeSet<&'a str> {
        self.phases().flat_map(|(_, facts)| &facts.programs).map(|run| run.program.as_str()).collect()
    }

    /// Whether a tool runs what it is given, so that any program may run.
    pub fn runs_commands(self) -> bool {
        self.manifest.findings.iter().any(|finding| finding.code == FindingCode::RunsCommands)
            || self.phases().flat_map(|(_, facts)| &facts.programs).any(|run| run.origin.argument.is_some())
    }
}

/// An argument that is the whole host chooses the port too. One that is a part of it leaves the rest fixed.
fn host_rule(host: &str, port: u16, by_argument: bool) -> HostRule {
    match HostRule::new(host, port) {
        rule @ HostRule { hosts: Hosts::Beneath(_), .. } => rule,
        rule if by_argument || rule.hosts == Hosts::Any => HostRule { hosts: Hosts::Any, port: 0 },
        rule => rule,
    }
}
