//! The hosts that a server contacts or looks up. Rules, queries and the site all read them here.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Ecosystem, Facts, Manifest, Origin, Phase, Server, SocketKind};

/// The audit makes up addresses under these domains: for settings, in answers, and in the files that it plants.
const INVENTED: [&str; 2] = [".kova.example", ".corp.test"];
/// How an invented setting starts, which a server may use as the end of a host's name.
const SETTING_MARK: &str = "kova";

/// The phases in which each port was used. The only port of a name that was just looked up is 0.
pub(crate) type Ports<'a> = BTreeMap<u16, BTreeSet<&'a Phase>>;

/// Without Unix sockets, and addresses that only stand for the one that a user would configure.
pub(crate) fn of(manifest: &Manifest) -> BTreeMap<&str, Ports<'_>> {
    let is_configured = |host: &str, origin: &Origin| {
        (origin.setting.is_some() && is_invented(host)) || ends_in_a_setting(host)
    };
    let mut hosts = BTreeMap::<_, Ports>::new();
    for (phase, facts) in &manifest.phases {
        for (host, port, _) in named_in(facts).filter(|(host, _, origin)| !is_configured(host, origin)) {
            hosts.entry(host).or_default().entry(port).or_default().insert(phase);
        }
    }
    hosts.values_mut().filter(|ports| ports.len() > 1).for_each(|ports| _ = ports.remove(&0));
    hosts.extend(
        where_it_runs(&manifest.server).map(|(host, port)| (host, [(port, [&Phase::Startup].into())].into())),
    );
    hosts
}

/// Each host that one phase contacts, with its port, and each that it looks up, with 0.
pub(crate) fn named_in(facts: &Facts) -> impl Iterator<Item = (&str, u16, &Origin)> {
    let contacts = facts.network.iter().filter(|to| to.transport != SocketKind::Unix);
    let lookups = facts.lookups.iter().map(|to| (to.host.as_str(), 0, &to.origin));
    contacts.map(|to| (to.host.as_str(), to.port, &to.origin)).chain(lookups)
}

/// A remote server is named `HOST[:PORT]/PATH`, and whoever uses it contacts that host.
fn where_it_runs(server: &Server) -> Option<(&str, u16)> {
    let address = server.name.split(['/', '?']).next().filter(|_| server.ecosystem == Ecosystem::Remote)?;
    let with_port = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((address, 443));
    Some((host.trim_matches(['[', ']']), port))
}

fn ends_in_a_setting(host: &str) -> bool {
    host.rsplit('.').next().is_some_and(|label| label.starts_with(SETTING_MARK))
}

fn is_invented(host: &str) -> bool {
    INVENTED.iter().any(|domain| host.ends_with(domain)) || ends_in_a_setting(host)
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
