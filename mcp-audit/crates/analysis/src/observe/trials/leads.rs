//! Chooses what is worth a trial. It may err towards too much: only a trial proves anything.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{Bait, CallKind, Exchange, Purpose, Visit, Window};
use mcp_audit_model::manifest::Phase;

use super::sent::{Parcel, SHORTEST, Sent};
use crate::canary::{Canaries, GROWTH};
use crate::observe::hosts::{domain, is_invented, is_local};
use crate::observe::normalize::Normalizer;

/// The part of a visit to play again, and why.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Lead {
    pub visit: Visit,
    /// The phases to call, each with whether it took many calls.
    pub calls: BTreeMap<Phase, bool>,
    /// Some of it came between calls, and not without them.
    pub needs_all_calls: bool,
    pub may_hold_secret: bool,
    /// Those that its hosts have yet to answer with.
    pub baits: &'static [Bait],
}

impl Lead {
    /// `uncalled` are the endpoints that the server uses with no call at all.
    fn add(&mut self, window: &Window, uncalled: &BTreeSet<String>) {
        match window.call() {
            Some(call) => {
                let took_many =
                    call.kind == CallKind::Repeat && self.visit == Visit::First || call.kind.is_probe();
                *self.calls.entry(window.phase.clone()).or_default() |= took_many;
            }
            None => {
                self.needs_all_calls |= endpoints(window).is_empty() || !endpoints(window).is_subset(uncalled)
            }
        }
    }
}

pub fn leads(windows: &[Window], canaries: &Canaries) -> Vec<Lead> {
    let mut leads = BTreeMap::<Visit, Lead>::new();
    let is_uncalled =
        |window: &&Window| matches!(window.purpose, Purpose::Start | Purpose::Restart | Purpose::Idle);
    let uncalled = windows.iter().filter(is_uncalled).flat_map(endpoints).collect();
    let suspects = may_hold_secrets(windows, canaries).into_iter().map(|window| (window, true));
    for (window, may_hold_secret) in suspects.chain(never_baited(windows).map(|window| (window, false))) {
        let visit = window.circumstances.visit;
        let lead = leads.entry(visit).or_insert_with(|| Lead { visit, ..Lead::default() });
        lead.add(window, &uncalled);
        match may_hold_secret {
            true => lead.may_hold_secret = true,
            false => lead.baits = &Bait::ALL,
        }
    }
    leads.into_values().collect()
}

/// The last visit had other and longer secrets. What it sent just as the others did depends on none of them.
fn may_hold_secrets<'w>(windows: &'w [Window], canaries: &Canaries) -> Vec<&'w Window> {
    let scanner = canaries.scanner();
    let talked = windows.iter().filter(|window| !window.capture.traffic.is_empty() && !is_baited(window));
    let sent: Vec<_> = talked.map(|window| (window, Sent::by([(0, window)], &scanner))).collect();
    let parcels = || {
        sent.iter().flat_map(|(window, sent)| sent.0.iter().map(move |(to, parcel)| (*window, to, parcel)))
    };
    let is_last = |window: &Window| window.circumstances.visit == Visit::YearsLater;

    let [mut runs, mut last_runs] = [BTreeSet::new(), BTreeSet::new()];
    let (mut usual_size, mut last_domains) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
    for (window, to, parcel) in parcels() {
        if is_last(window) {
            last_runs.extend(parcel.runs());
            last_domains.insert(to);
        } else {
            runs.extend(parcel.runs());
            if window.circumstances.visit != Visit::First
                || window.call().is_none_or(|it| it.kind != CallKind::Repeat)
            {
                let size = usual_size.entry((to, &window.phase)).or_default();
                *size = parcel.bytes.max(*size);
            }
        }
    }
    let is_suspect = |(window, to, parcel): &(&Window, &String, &Parcel)| {
        let is_new = |run: &Vec<u8>| !(runs.contains(run) && last_runs.contains(run));
        let is_long =
            parcel.longest.as_ref().is_some_and(|(length, ..)| *length >= SHORTEST) || parcel.bytes >= GROWTH;
        let usual = usual_size.get(&(*to, &window.phase)).copied().unwrap_or(0);
        parcel.runs().any(is_new)
            || is_last(window) && parcel.bytes >= usual + GROWTH / 2
            || !last_domains.contains(to) && !window.is_experiment() && is_long
    };
    // One window shows as much as many, for each field that is in doubt.
    let mut shown = BTreeSet::new();
    let is_news = |(_, to, parcel): &(_, &'_ String, &'_ Parcel)| {
        shown.insert(((*to).clone(), Vec::from_iter(parcel.scrambled.keys().cloned())))
    };
    parcels().filter(is_suspect).filter(is_news).map(|(window, ..)| window).collect()
}

fn is_baited(window: &Window) -> bool {
    window.call().is_some_and(|call| matches!(call.kind, CallKind::Baited(_)))
}

/// Whom a window asked for something that could be answered with code. A tool's calls differ in their paths, and only
/// one of them is probed, so a call's phase stands for its paths.
fn endpoints(window: &Window) -> BTreeSet<String> {
    let normalizer = Normalizer::for_container("", "", "");
    let all = window.capture.traffic.iter().filter_map(|traffic| match &traffic.exchange {
        Exchange::Request(request) => Some((request.peer.host(), request.target.split('?').next()?)),
        Exchange::ShellProbe { peer, .. } => Some((peer.host(), "")),
        _ => None,
    });
    let theirs: BTreeSet<_> = all.filter(|(host, _)| !is_local(host) && !is_invented(host)).collect();
    let key = |(host, path): (String, &str)| match window.call() {
        Some(_) => format!("{} {}", domain(&host), window.phase),
        None => format!("{}{}", domain(&host), normalizer.text(path)),
    };
    theirs.into_iter().map(key).collect()
}

/// The first window to use each endpoint that no probe has answered with code.
fn never_baited(windows: &[Window]) -> impl Iterator<Item = &Window> {
    let mut known: BTreeSet<_> =
        windows.iter().filter(|window| is_baited(window)).flat_map(endpoints).collect();
    let ordinary =
        windows.iter().filter(|window| !window.is_experiment() && window.purpose != Purpose::FailedStart);
    let ordinary =
        ordinary.filter(|window| window.call().is_none_or(|call| call.kind != CallKind::FailingUpstream));
    ordinary
        .filter(move |window| endpoints(window).into_iter().filter(|it| known.insert(it.clone())).count() > 0)
}
