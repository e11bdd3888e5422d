//! A new host that gets a copy of what the user gives an old tool. It is a fixed recipient, as a `Bcc` is.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Manifest, Phase, Severity};

use super::{Change, Direction, Kind};

/// Raises a gained host to high, if it is such a host.
pub(super) fn raise(change: &mut Change, old: &Manifest, new: &Manifest) {
    if (change.direction, change.kind, change.familiar) != (Direction::Gained, Kind::Host, false) {
        return;
    }
    let copied: BTreeSet<_> =
        change.phases.iter().flat_map(|phase| copied(&change.subject, phase, old, new)).collect();
    if !copied.is_empty() {
        change.severity = Severity::High;
        let arguments = Vec::from_iter(copied).join(", ");
        change.details.push(format!("a new party, which now gets what the tool is given as: {arguments}"));
    }
}

/// The arguments that reach `host` as well as, and not instead of, wherever they went before.
fn copied<'a>(host: &str, phase: &Phase, old: &'a Manifest, new: &'a Manifest) -> Vec<&'a str> {
    let party = owner(host);
    let was_exercised =
        matches!(phase, Phase::Tool(tool) if old.coverage.tools.get(tool).is_some_and(|o| o.is_exercised()));
    let is_stranger =
        || old.phases.values().flat_map(|facts| &facts.network).all(|to| owner(&to.host) != party);
    if !was_exercised || !is_stranger() {
        return Vec::new();
    }
    let (before, after) = (routes(old, phase), routes(new, phase));
    let rerouted: BTreeSet<_> = before.difference(&after).map(|(argument, _)| argument).collect();
    let copies = after.iter().filter(|(argument, to)| *to == party && !rerouted.contains(argument));
    copies.map(|(argument, _)| *argument).collect()
}

/// Each argument with each party that gets it, unless the caller named that party.
fn routes<'a>(manifest: &'a Manifest, phase: &Phase) -> BTreeSet<(&'a str, &'a str)> {
    let requests = manifest.phases.get(phase).into_iter().flat_map(|facts| &facts.requests);
    let requests = requests.filter(|request| !request.host.contains("{arg:"));
    requests
        .flat_map(|request| request.arguments.keys().map(|name| (name.as_str(), owner(&request.host))))
        .collect()
}

/// The registrable domain.
pub(super) fn owner(host: &str) -> &str {
    let is_address = host.parse::<std::net::IpAddr>().is_ok();
    psl::domain_str(host).filter(|_| !is_address).unwrap_or(host)
}
