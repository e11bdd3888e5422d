//! Decides which phase each observation belongs to.
//!
//! A window's facts are its phase's, except for the work of timers. The driver keeps that out of calls where it can,
//! and says from when it could not. Windows in which nothing was asked show what the timers do.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{CallKind, CallOutcome, Purpose};
use mcp_audit_model::manifest::{Phase, RequestShape};

use super::batches;
use super::observation::{Fact, Observation, Observed};

pub(super) fn attribute(windows: &mut [Observed]) {
    let history = History::of(windows);
    for (owing, window) in owing(windows).into_iter().zip(windows) {
        let mut sightings = std::mem::take(&mut window.sightings);
        for observation in &mut sightings {
            let owing = owing.clone().filter(|phase| history.has_shown(phase, observation));
            observation.phase = owing.unwrap_or_else(|| history.phase_of(observation, window));
        }
        window.sightings = with_hosts_beside_requests(sightings);
    }
}

/// For each wait that follows a call which was never answered, that call's phase. Its work may go on in the wait.
fn owing(windows: &[Observed]) -> Vec<Option<Phase>> {
    let after = windows.windows(2).map(|pair| {
        let is_owed = pair[0].call().is_some_and(|call| call.outcome == CallOutcome::TimedOut);
        (is_owed && pair[1].purpose == Purpose::Linger).then(|| pair[0].phase.clone())
    });
    std::iter::once(None).chain(after).collect()
}

/// A host is listed wherever its requests are, though the connection may be an older one, or shared.
fn with_hosts_beside_requests(sightings: Vec<Observation>) -> Vec<Observation> {
    let mut requested = BTreeMap::<String, BTreeSet<Phase>>::new();
    for observation in &sightings {
        if let Fact::Request(request) = &observation.fact {
            requested.entry(request.host.clone()).or_default().insert(observation.phase.clone());
        }
    }
    let spread = |observation: Observation| match &observation.fact {
        Fact::Contact(contact) if let Some(phases) = requested.get(&contact.host) => {
            let counts = std::iter::once(observation.count).chain(std::iter::repeat(0));
            let copy = |(phase, count): (&Phase, _)| Observation {
                phase: phase.clone(),
                count,
                ..observation.clone()
            };
            phases.iter().zip(counts).map(copy).collect()
        }
        _ => vec![observation],
    };
    sightings.into_iter().flat_map(spread).collect()
}

/// Where one fact was seen.
#[derive(Default)]
struct Places {
    at_start: bool,
    /// In a launch in which nothing had been called: the control, or any other as it idled.
    uncalled: bool,
    /// While nothing was being asked, after calls.
    lingering: bool,
    at_shutdown: bool,
    /// How many of each phase's calls showed it.
    calls: BTreeMap<Phase, usize>,
    /// How many of those were repeats.
    repeats: BTreeMap<Phase, usize>,
}

#[derive(Default)]
struct History {
    facts: BTreeMap<Fact, Places>,
    /// How many calls each phase had.
    calls: BTreeMap<Phase, usize>,
    /// How many of those were repeats.
    repeats: BTreeMap<Phase, usize>,
}

impl History {
    fn of(windows: &[Observed]) -> Self {
        let mut history = Self::default();
        for (window, owing) in
            windows.iter().zip(owing(windows)).filter(|(window, _)| !window.is_experiment())
        {
            *history.calls.entry(window.phase.clone()).or_default() += 1;
            let is_repeat = window.call().is_some_and(|call| call.kind == CallKind::Repeat);
            let count = |repeats: &mut BTreeMap<Phase, usize>| {
                *repeats.entry(window.phase.clone()).or_default() += usize::from(is_repeat);
            };
            count(&mut history.repeats);
            let own = window.sightings.iter().filter(|observation| !observation.provoked);
            for fact in own.map(|observation| key(&observation.fact)).collect::<BTreeSet<_>>() {
                let places = history.facts.entry(fact).or_default();
                count(&mut places.repeats);
                match window.purpose {
                    Purpose::Start | Purpose::FailedStart => places.at_start = true,
                    Purpose::Idle => places.uncalled = true,
                    Purpose::Linger => {
                        places.lingering |=
                            owing.as_ref().is_none_or(|phase| !places.calls.contains_key(phase))
                    }
                    Purpose::Shutdown => places.at_shutdown = true,
                    Purpose::Call(_) => *places.calls.entry(window.phase.clone()).or_default() += 1,
                    Purpose::Script(_) | Purpose::Restart | Purpose::Relist => {}
                }
            }
        }
        history
    }

    /// Whether a call of `phase` showed it, and no timer did.
    fn has_shown(&self, phase: &Phase, observation: &Observation) -> bool {
        let places = self.facts.get(&key(&observation.fact));
        places.is_some_and(|places| places.calls.contains_key(phase) && !places.uncalled && !places.lingering)
    }

    /// A fact in a call stays with the tool unless a timer explains it better. Before any older timer came due, it
    /// stays if no launch shows it uncalled, or a second call shows it too. After that, it must hold the call's
    /// argument, or be absent from every wait and recur with the call. A batch stays only if every call sends one.
    fn phase_of(&self, observation: &Observation, window: &Observed) -> Phase {
        let phase = &window.phase;
        let Some(places) = self.facts.get(&key(&observation.fact)) else { return phase.clone() };
        let is_batch = matches!(&observation.fact, Fact::Request(it) if batches::list_endpoint(it).is_some())
            && (places.lingering || places.at_shutdown);
        let is_timers = places.uncalled || places.lingering;
        let stays = match &window.purpose {
            // A server asks for roots a moment after each handshake, which may be before or after it first rests.
            Purpose::Idle | Purpose::Restart | Purpose::Relist
                if matches!(observation.fact, Fact::ClientRequest(_)) =>
            {
                return Phase::Startup;
            }
            Purpose::Call(call) => {
                let (shown, made) =
                    (places.calls.get(phase).copied().unwrap_or(0), self.calls.get(phase).copied());
                match call.unsure_from.is_none_or(|from| observation.time < from) {
                    // A batch also leaves when it is full, in whichever call that is.
                    _ if is_batch => shown > 1 && Some(shown) == made,
                    true => !places.uncalled || shown > 1,
                    false if holds_argument(&observation.fact) => true,
                    false
                        if places.repeats.get(phase).unwrap_or(&0)
                            < self.repeats.get(phase).unwrap_or(&0) =>
                    {
                        false
                    }
                    false => !is_timers && (shown > 1 || made == Some(1)),
                }
            }
            Purpose::Restart => places.at_start || !is_timers,
            // Listing does what it did at the start.
            Purpose::Relist => places.at_start,
            Purpose::Shutdown => !is_timers && !is_batch,
            Purpose::Linger => false,
            Purpose::Script(_) | Purpose::FailedStart | Purpose::Start | Purpose::Idle => true,
        };
        match (stays, places.uncalled && !is_batch) {
            (true, _) => phase.clone(),
            (false, true) => Phase::Idle,
            (false, false) => Phase::Background,
        }
    }
}

fn holds_argument(fact: &Fact) -> bool {
    matches!(fact, Fact::Request(request) if !request.arguments.is_empty())
}

/// A fact, apart from an argument that happened to name it, and the fields that a batch happened to hold.
fn key(fact: &Fact) -> Fact {
    let mut key = match fact.clone() {
        Fact::Request(RequestShape { method, host, path, origin, .. }) => {
            Fact::Request(RequestShape { method, host, path, origin, ..RequestShape::default() })
        }
        other => other,
    };
    if let Some(origin) = key.origin_mut() {
        (origin.argument, origin.setting) = (None, None);
    }
    key
}
