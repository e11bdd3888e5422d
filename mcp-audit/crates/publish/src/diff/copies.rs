//! A new party that gets what the user gave the server: a copy of an old tool's arguments, as a `Bcc` does, or its key.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{Flow, Manifest, Phase, Severity};

use super::{Change, Direction, Kind};

/// Raises a gain that gives something to such a party. One audit cannot tell that it is new, so no finding says so.
pub(super) fn raise(change: &mut Change, old: &Manifest, new: &Manifest) {
    match (change.direction, change.kind, change.familiar) {
        (Direction::Gained, Kind::Host, false) => raise_host(change, old, new),
        (Direction::Gained, Kind::Flow, false) if change.severity < Severity::Medium => {
            raise_key(change, old, new)
        }
        _ => {}
    }
}

/// A key may begin to go to the service that the tools already called, unless it used to go to another.
fn raise_key(change: &mut Change, old: &Manifest, new: &Manifest) {
    let party = owner(&change.subject);
    let keys: Vec<_> =
        own_keys(new).filter(|flow| owner(&flow.to) == party).map(|flow| &flow.canary).collect();
    let calls = old.phases.iter().filter(|(phase, _)| phase.is_call());
    let was_called = calls.flat_map(|(_, facts)| &facts.network).any(|to| owner(&to.host) == party);
    let went_elsewhere =
        || own_keys(old).any(|flow| keys.contains(&&flow.canary) && owner(&flow.to) != party);
    if !keys.is_empty() && (!was_called || went_elsewhere()) {
        change.severity = Severity::Medium;
        change.details.push("a party that did not get this credential before".into());
    }
}

fn own_keys(manifest: &Manifest) -> impl Iterator<Item = &Flow> {
    let flows = manifest.phases.values().flat_map(|facts| &facts.flows);
    flows.filter(|flow| flow.own && flow.channel.is_network())
}

fn raise_host(change: &mut Change, old: &Manifest, new: &Manifest) {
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
