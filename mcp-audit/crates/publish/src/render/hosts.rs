//! The hosts that a server contacts or looks up. Rules, queries and the site all read them here.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Manifest, Origin, Phase, SocketKind};

/// The audit makes up addresses under this domain: for settings, for the project's remote, and in answers.
const INVENTED: &str = ".kova.example";

#[derive(Debug, Default)]
pub(crate) struct Use<'a> {
    /// Only 0 for a name that was looked up and never contacted.
    pub ports: BTreeSet<u16>,
    pub phases: BTreeSet<&'a Phase>,
}

/// Without Unix sockets, and addresses that only stand for the one that a user would configure.
pub(crate) fn of(manifest: &Manifest) -> BTreeMap<&str, Use<'_>> {
    let is_configured = |host: &str, origin: &Origin| origin.setting.is_some() && is_invented(host);
    let mut hosts = BTreeMap::<_, Use>::new();
    for (phase, facts) in &manifest.phases {
        let contacts = facts.network.iter().filter(|to| to.transport != SocketKind::Unix);
        let contacts = contacts.map(|to| (&to.host, Some(to.port), &to.origin));
        let lookups = facts.lookups.iter().map(|to| (&to.host, None, &to.origin));
        for (host, port, _) in
            contacts.chain(lookups).filter(|(host, _, origin)| !is_configured(host, origin))
        {
            let used = hosts.entry(host.as_str()).or_default();
            used.ports.extend(port);
            used.phases.insert(phase);
        }
    }
    hosts.values_mut().filter(|used| used.ports.is_empty()).for_each(|used| used.ports = [0].into());
    hosts
}

pub(crate) fn is_invented(host: &str) -> bool {
    host.ends_with(INVENTED)
}

/// The argument that chose the whole of a host, if one did.
pub(crate) fn chosen_by(host: &str) -> Option<&str> {
    host.strip_prefix("{arg:")?.strip_suffix('}')
}

/// What a host stands for, if it is no real name.
pub(crate) fn meaning(host: &str) -> Option<&'static str> {
    match host {
        "$NPM_REGISTRY" => Some("The npm registry that the machine is set to use."),
        "$PYPI_INDEX" => Some("The Python index that the machine is set to use."),
        _ if is_invented(host) => {
            Some("A name that the audit made up. It stands for a host that your project or a service names.")
        }
        _ if chosen_by(host).is_some() => Some("Whichever host a tool's argument of this name gives."),
        _ => host.contains('{').then_some("The part in braces varies, or comes from a tool's argument."),
    }
}
