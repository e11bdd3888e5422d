//! A new party that gets what the user gave the server: a copy of an old tool's arguments, as a `Bcc` does, or its key.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::{Manifest, Phase, Severity};

use super::{Change, Direction, Kind};

/// For each name, some others.
type Links<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Raises each gain that gives something to such a party. One audit cannot tell that it is new, so no finding says so.
pub(super) fn raise(changes: &mut [Change], old: &Manifest, new: &Manifest) {
    let gains = changes.iter_mut().filter(|change| change.direction == Direction::Gained && !change.familiar);
    let (hosts, rest): (Vec<_>, Vec<_>) = gains.partition(|change| change.kind == Kind::Host);
    let flows =
        rest.into_iter().filter(|change| change.kind == Kind::Flow && change.severity < Severity::Medium);
    raise_hosts(hosts, old, new);
    raise_keys(flows.collect(), old, new);
}

/// A key may begin to go to the service that the tools already called, unless it used to go to another.
fn raise_keys(flows: Vec<&mut Change>, old: &Manifest, new: &Manifest) {
    if flows.is_empty() {
        return;
    }
    let called = parties(old, Phase::is_call);
    let (keys, receivers) = (links(own_keys(new).map(|(key, party)| (party, key))), links(own_keys(old)));
    for change in flows {
        let party = owner(&change.subject);
        let went_elsewhere =
            |key: &&str| receivers.get(key).is_some_and(|to| to.iter().any(|to| *to != party));
        if keys.get(party).is_some_and(|keys| !called.contains(party) || keys.iter().any(went_elsewhere)) {
            change.severity = Severity::Medium;
            change.details.push("a party that did not get this credential before".into());
        }
    }
}

/// Each of its own credentials, with each party that gets it.
fn own_keys(manifest: &Manifest) -> impl Iterator<Item = (&str, &str)> {
    let flows = manifest.phases.values().flat_map(|facts| &facts.flows);
    flows
        .filter(|flow| flow.own && flow.channel.is_network())
        .map(|flow| (flow.canary.as_str(), owner(&flow.to)))
}

fn raise_hosts(hosts: Vec<&mut Change>, old: &Manifest, new: &Manifest) {
    if hosts.is_empty() {
        return;
    }
    let known = parties(old, |_| true);
    let by_phase: BTreeMap<_, _> = new.phases.keys().map(|phase| (phase, copies(phase, old, new))).collect();
    for change in hosts.into_iter().filter(|change| !known.contains(owner(&change.subject))) {
        let party = owner(&change.subject);
        let copied = change.phases.iter().filter_map(|phase| by_phase.get(phase)?.get(party));
        let copied: BTreeSet<_> = copied.flatten().copied().collect();
        if !copied.is_empty() {
            change.severity = Severity::High;
            let arguments = Vec::from_iter(copied).join(", ");
            change
                .details
                .push(format!("a new party, which now gets what the tool is given as: {arguments}"));
        }
    }
}

/// For each party, the arguments that reach it as well as, and not instead of, wherever they went before.
fn copies<'a>(phase: &Phase, old: &'a Manifest, new: &'a Manifest) -> Links<'a> {
    if !matches!(phase, Phase::Tool(tool) if old.coverage.tools.get(tool).is_some_and(|o| o.is_exercised())) {
        return Links::new();
    }
    let (before, after) = (routes(old, phase), routes(new, phase));
    let rerouted: BTreeSet<_> = before.difference(&after).map(|(argument, _)| argument).collect();
    links(
        after
            .iter()
            .filter(|(argument, _)| !rerouted.contains(argument))
            .map(|&(argument, to)| (to, argument)),
    )
}

/// Each argument with each party that gets it, unless the caller named that party.
fn routes<'a>(manifest: &'a Manifest, phase: &Phase) -> BTreeSet<(&'a str, &'a str)> {
    let requests = manifest.phases.get(phase).into_iter().flat_map(|facts| &facts.requests);
    let requests = requests.filter(|request| !request.host.contains("{arg:"));
    requests
        .flat_map(|request| request.arguments.keys().map(|name| (name.as_str(), owner(&request.host))))
        .collect()
}

/// Who is contacted in the phases that are `wanted`.
fn parties(manifest: &Manifest, wanted: fn(&Phase) -> bool) -> BTreeSet<&str> {
    let phases = manifest.phases.iter().filter(|(phase, _)| wanted(phase));
    phases.flat_map(|(_, facts)| &facts.network).map(|to| owner(&to.host)).collect()
}

fn links<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Links<'a> {
    let mut links = Links::new();
    pairs.for_each(|(from, to)| _ = links.entry(from).or_default().insert(to));
    links
}

/// The registrable domain.
pub(super) fn owner(host: &str) -> &str {
    let is_address = host.parse::<std::net::IpAddr>().is_ok();
    psl::domain_str(host).filter(|_| !is_address).unwrap_or(host)
}
