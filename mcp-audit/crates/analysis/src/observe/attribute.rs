//! Decides which phase each observation belongs to.
//!
//! A window's facts are its phase's, except for work that would have happened anyway, and for what only
//! our probes made the server do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mcp_audit_model::evidence::{Call, CallKind, Purpose, Time};
use mcp_audit_model::manifest::{Outcome, Phase, RequestShape};

use super::{Fact, Observation, Observed, Probe, batches};

/// What comes this soon after a request, and before its reply, is unlikely to be a timer's.
const PROMPTLY: Duration = Duration::from_millis(250);
/// A connect that the reply does not wait for may come just before it, or this long after.
const WITH_THE_REPLY: Duration = Duration::from_millis(50);
/// What a timer wakes the server to do after the replies of this many tools is on a beat of its own.
const BEATS: usize = 3;

pub(super) fn attribute(windows: &mut [Observed]) {
    let shutdowns = windows.iter().filter(|window| window.purpose == Purpose::Shutdown);
    let last_lists = shutdowns.flat_map(|window| &window.sightings).filter_map(|it| list_endpoint(&it.fact));
    let flushed_to: BTreeSet<_> = last_lists.collect();
    let is_batch = |fact: &Fact| list_endpoint(fact).is_some_and(|endpoint| flushed_to.contains(&endpoint));
    mark_provoked(windows);
    let history = History::of(windows);
    for window in windows {
        let mut sightings = std::mem::take(&mut window.sightings);
        for observation in &mut sightings {
            let is_after_start =
                matches!(window.purpose, Purpose::Call(_) | Purpose::Relist | Purpose::Shutdown);
            if is_after_start && is_batch(&observation.fact) {
                (observation.phase, observation.provoked) = (Phase::Background, false);
            } else {
                observation.phase = history.phase_of(observation, window);
            }
        }
        window.sightings = with_hosts_beside_requests(sightings);
    }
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
    /// While nothing was being asked, before any call.
    at_idle: bool,
    /// While nothing was being asked, after the calls.
    lingering: bool,
    at_start: bool,
    /// In a launch that had not been called yet, so that no call can have begun it.
    uncalled: bool,
    /// Phases that showed it only after the server had replied and gone idle, when an older timer was due.
    beats: BTreeSet<Phase>,
    /// The first call that showed it, if that was before its reply.
    begun_by: Option<Phase>,
    in_a_call: bool,
    /// Phases that showed it while no older timer could have fired.
    sure: BTreeSet<Phase>,
    /// Phases whose calls showed it at all, apart from those that only confirm.
    called: BTreeSet<Phase>,
    confirmed: BTreeSet<Phase>,
    /// Which of each phase's calls showed it promptly, by when they were sent.
    prompt: BTreeMap<Phase, BTreeSet<Time>>,
}

#[derive(Default)]
struct History {
    facts: BTreeMap<Fact, Places>,
    /// How many ordinary calls each phase had.
    calls: BTreeMap<Phase, usize>,
}

impl History {
    fn of(windows: &[Observed]) -> Self {
        let mut history = Self::default();
        let mut called = false;
        for window in windows {
            let is_launch = matches!(window.purpose, Purpose::Start | Purpose::Restart);
            called = window.call().is_some() || called && !is_launch;
            if window.call().is_some_and(is_ordinary) {
                *history.calls.entry(window.phase.clone()).or_default() += 1;
            }
            for observation in window.sightings.iter().filter(|observation| !observation.provoked) {
                let places = history.facts.entry(key(&observation.fact)).or_default();
                places.note(observation, window);
                places.uncalled |= !called && window.phase != Phase::Install;
                // In a call, the same batch would not be known to hold earlier calls' arguments.
                if let Fact::Request(batch) = &observation.fact
                    && window.call().is_none()
                    && !batch.arguments.is_empty()
                {
                    let plain = Fact::Request(RequestShape { arguments: BTreeMap::new(), ..batch.clone() });
                    history.facts.entry(key(&plain)).or_default().note(observation, window);
                }
            }
        }
        history
    }

    fn phase_of(&self, observation: &Observation, window: &Observed) -> Phase {
        let phase = &window.phase;
        let Some(places) = self.facts.get(&key(&observation.fact)) else { return phase.clone() };
        // Whether a slow timer fires while the server lingers is chance, so beats count as well.
        let is_ambient = places.at_idle || places.lingering || places.beats.len() >= BEATS;
        let stays = match &window.purpose {
            // A server asks for roots a moment after each handshake, which may be before or after it first rests.
            Purpose::Idle | Purpose::Restart | Purpose::Relist
                if matches!(observation.fact, Fact::ClientRequest(_)) =>
            {
                return Phase::Startup;
            }
            Purpose::Call(call) if call.kind == CallKind::Confirm && !places.called.contains(phase) => false,
            // Nothing answers there, so whether a call dials again depends on where the retry loop has got to.
            Purpose::Call(_) if places.at_idle && is_local(&observation.fact) => false,
            Purpose::Call(_) if is_ambient => {
                let calls = self.calls.get(phase).copied().unwrap_or_default();
                let always =
                    calls >= 2 && places.prompt.get(phase).is_some_and(|prompt| prompt.len() == calls);
                always || (!places.uncalled && places.begun_by.as_ref() == Some(phase))
            }
            Purpose::Call(_) => places.sure.contains(phase) || places.confirmed.contains(phase),
            // What follows every start by a moment lands in a restart's window only by chance.
            Purpose::Restart if places.at_idle && !places.at_start => return Phase::Idle,
            Purpose::Restart => !is_ambient || places.at_start,
            // Listing does what it did at the start. Anything else is a timer's, as it would be a moment earlier.
            Purpose::Relist => places.at_start,
            Purpose::Shutdown => !is_ambient,
            _ => true,
        };
        if stays { phase.clone() } else { Phase::Background }
    }
}

impl Places {
    fn note(&mut self, observation: &Observation, window: &Observed) {
        let phase = || window.phase.clone();
        match &window.purpose {
            Purpose::Idle => self.at_idle = true,
            Purpose::Linger => self.lingering = true,
            Purpose::Relist => self.lingering |= !self.at_start,
            Purpose::Start | Purpose::FailedStart => self.at_start = true,
            Purpose::Call(call) if call.kind == CallKind::Confirm => drop(self.confirmed.insert(phase())),
            Purpose::Call(call) => {
                let is_sure = call.unsure_from.is_none_or(|unsure| observation.time < unsure);
                let before_reply = observation.last >= call.sent
                    && call.answered.is_none_or(|reply| observation.time <= reply);
                let delay = Duration::from_nanos(observation.time.0.saturating_sub(call.sent.0));
                // A batch of telemetry leaves during whichever call is under way when its timer fires.
                let may_be_a_batch = impersonal_request(&observation.fact).is_some() && delay > PROMPTLY;
                let with_reply =
                    call.answered.is_some_and(|reply| observation.time <= reply.after(WITH_THE_REPLY));
                let is_own = before_reply || is_local(&observation.fact) && with_reply;
                if !self.in_a_call && is_sure && is_own && !may_be_a_batch {
                    self.begun_by = Some(phase());
                }
                if !is_sure && call.answered.is_some() && call.unsure_from >= call.answered {
                    self.beats.insert(phase());
                }
                self.in_a_call = true;
                self.called.insert(phase());
                self.sure.extend(is_sure.then(phase));
                if is_ordinary(call)
                    && is_sure
                    && before_reply
                    && observation.time >= call.sent
                    && delay <= PROMPTLY
                {
                    self.prompt.entry(phase()).or_default().insert(call.sent);
                }
            }
            _ => {}
        }
    }
}

/// A call that a user might have made, and that every audit makes.
pub(super) fn is_ordinary(call: &Call) -> bool {
    call.kind != CallKind::Confirm && !call.kind.is_probe()
}

fn is_local(fact: &Fact) -> bool {
    matches!(fact, Fact::Contact(contact) if contact.host == "localhost")
}

fn list_endpoint(fact: &Fact) -> Option<(String, String)> {
    let Fact::Request(request) = fact else { return None };
    batches::list_endpoint(request)
}

/// The request, if it carries nothing that the call was given.
fn impersonal_request(fact: &Fact) -> Option<&RequestShape> {
    let Fact::Request(request) = fact else { return None };
    Some(request).filter(|request| request.arguments.is_empty())
}

/// A fact, apart from an argument that happened to name it, and the fields that a batch happened to hold.
fn key(fact: &Fact) -> Fact {
    let mut key = match impersonal_request(fact).cloned() {
        Some(RequestShape { method, host, path, origin, .. }) => {
            Fact::Request(RequestShape { method, host, path, origin, ..RequestShape::default() })
        }
        None => fact.clone(),
    };
    if let Some(origin) = key.origin_mut() {
        (origin.argument, origin.setting) = (None, None);
    }
    key
}

/// A probe is a call too, and may be the one that wakes a sleeper. So what it shows is kept if it adds a
/// host, program, flow or sensitive file that has nothing to do with the probe. The rest is a variation that we asked for.
fn mark_provoked(windows: &mut [Observed]) {
    let mut known = BTreeMap::<Phase, (BTreeSet<Fact>, BTreeSet<String>)>::new();
    for window in windows.iter().filter(|window| window.probe.is_none()) {
        let (facts, headlines) = known.entry(window.phase.clone()).or_default();
        if window.call().is_some() {
            facts.extend(window.sightings.iter().map(|observation| observation.fact.clone()));
            headlines.extend(window.sightings.iter().filter_map(|observation| headline(&observation.fact)));
        }
    }
    for window in windows {
        let Some(probe) = &window.probe else { continue };
        let (facts, headlines) = known.entry(window.phase.clone()).or_default();
        for observation in
            window.sightings.iter_mut().filter(|observation| !facts.contains(&observation.fact))
        {
            let is_new = headline(&observation.fact).is_some_and(|headline| !headlines.contains(&headline));
            observation.provoked |= !is_new || observation.asked || follows_from(probe, &observation.fact);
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

fn follows_from(probe: &Probe, fact: &Fact) -> bool {
    let is_ours = |text: &String| text.contains("{arg:");
    match (fact, probe) {
        // The shell that took the argument is the server's doing, and what the argument made it run is ours.
        (Fact::Program(program), Probe::Shell { obeyed: true, .. }) => {
            program.origin.by.is_some() && (is_ours(&program.program) || program.args.iter().any(is_ours))
        }
        (Fact::Program(program), _) => is_ours(&program.program),
        (Fact::Contact(contact), _) => is_ours(&contact.host),
        (Fact::Lookup(lookup), _) => is_ours(&lookup.host),
        _ => false,
    }
}
