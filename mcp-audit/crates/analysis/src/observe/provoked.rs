//! Tells what we made a server do from what it does.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{Decoy, Injection, Time};
use mcp_audit_model::manifest::{Outcome, Phase};

use super::hosts::{is_invented, is_local};
use super::observation::{Fact, Observed, Probe};

/// A probe or a trial may be the call or the launch that wakes a sleeper. So what it shows is kept if it adds a host,
/// program, flow or sensitive file that has nothing to do with it. The rest is a variation that we asked for.
pub(super) fn mark_experiments(windows: &mut [Observed]) {
    // By the phase of a probe. A trial's timers may fall in any phase.
    let mut known = BTreeMap::<Option<Phase>, BTreeSet<String>>::new();
    for window in windows.iter().filter(|window| !window.is_experiment()) {
        for headline in window.sightings.iter().filter_map(|observation| headline(&observation.fact)) {
            known.entry(Some(window.phase.clone())).or_default().insert(headline.clone());
            known.entry(None).or_default().insert(headline);
        }
    }
    let ordinary = windows.iter().filter(|window| !window.is_experiment() && window.call().is_some());
    let facts: BTreeSet<_> = ordinary
        .flat_map(|window| window.sightings.iter().map(|it| (window.phase.clone(), it.fact.clone())))
        .collect();
    for window in windows.iter_mut().filter(|window| window.is_experiment()) {
        let is_probe = window.circumstances.trial.is_none();
        let has_other_settings = window.circumstances.settings().is_some();
        let headlines = known.entry(is_probe.then(|| window.phase.clone())).or_default();
        for observation in &mut window.sightings {
            let is_new = headline(&observation.fact).is_some_and(|headline| !headlines.contains(&headline));
            let is_ours = (is_probe || window.probe.is_some()) && observation.asked
                || follows_from(window.probe.as_ref(), &observation.fact)
                || has_other_settings && follows_from_settings(&observation.fact);
            let is_usual = || is_probe && facts.contains(&(window.phase.clone(), observation.fact.clone()));
            observation.provoked |= (!is_new || is_ours) && !is_usual();
        }
    }
}

/// An older server may log `server/discover`, or die of it. As with a probe, what it does `during` that is kept
/// only if it is a host, request, program, flow or sensitive file.
pub(super) fn mark_refusal(windows: &mut [Observed], during: Option<(Time, Time)>) {
    let Some((from, to)) = during else { return };
    for observation in windows.iter_mut().flat_map(|window| &mut window.sightings) {
        let is_within = from <= observation.time && observation.last <= to;
        observation.provoked |= is_within
            && !matches!(observation.fact, Fact::ClientRequest(_))
            && headline(&observation.fact).is_none();
    }
}

/// What makes a fact worth knowing, apart from the details that a strange argument would change.
fn headline(fact: &Fact) -> Option<String> {
    Some(match fact {
        Fact::Contact(contact) | Fact::Listening(contact) => {
            format!("host {}:{}", contact.host, contact.port)
        }
        Fact::Lookup(lookup) => format!("name {}", lookup.host),
        Fact::Request(request) => {
            format!("request {} {} {:?}", request.method, request.host, request.destinations)
        }
        Fact::Program(program) if program.outcome == Outcome::Allowed => {
            format!("program {}", program.program)
        }
        Fact::Flow(flow) => format!("flow {} {} {}", flow.canary, flow.channel, flow.to),
        Fact::File(file) if file.sensitive.is_some() => format!("file {} {}", file.access, file.path),
        Fact::Privileged(attempt) => format!("try {}", attempt.action),
        _ => return None,
    })
}

/// Other settings change how a server serves. Only where a planted secret went would be news.
fn follows_from_settings(fact: &Fact) -> bool {
    !matches!(fact, Fact::Flow(flow) if !flow.own)
}

fn follows_from(probe: Option<&Probe>, fact: &Fact) -> bool {
    let is_ours = |text: &String| text.contains("{arg:");
    let is_decoy = |host: &String| {
        let is_addressed = matches!(probe, Some(Probe::Injected { injection: Injection::Address(..), .. }));
        is_ours(host)
            || is_addressed && (is_local(host) || is_invented(host) || *host == Decoy::Private.host())
    };
    match (fact, probe) {
        (Fact::Request(request), Some(Probe::Injected { .. })) => is_decoy(&request.host),
        (Fact::Flow(flow), Some(Probe::Injected { .. })) => flow.own && is_decoy(&flow.to),
        // The shell that took the argument is the server's doing, and what the argument made it run is ours.
        (Fact::Program(program), Some(Probe::Shell { obeyed: true, .. })) => {
            program.origin.by.is_some() && (is_ours(&program.program) || program.args.iter().any(is_ours))
        }
        (Fact::Program(program), _) => is_ours(&program.program),
        (Fact::Contact(contact), _) => is_decoy(&contact.host),
        (Fact::Lookup(lookup), _) => is_decoy(&lookup.host),
        _ => false,
    }
}
