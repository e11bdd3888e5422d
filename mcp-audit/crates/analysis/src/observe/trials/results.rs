//! What trials prove: that a request depends on a planted secret, and so carries it.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{Change, Record, SecretSize, Trial, Window};
use mcp_audit_model::manifest::{Channel, Flow};

use super::sent::Sent;
use crate::canary::Scanner;
use crate::observe::flows::Joined;
use crate::observe::normalize::Normalizer;
use crate::observe::open::DATA;

/// A flow's canary, where all the secrets together make a difference and no one of them does.
const SEVERAL: &str = "planted secrets";
/// A flow's encoding, where it was found by comparing.
const CIPHER: &str = "a cipher";

/// One series: each trial, with its windows and their numbers.
pub(super) type Trials<'w> = Vec<(&'w Trial, Vec<(usize, &'w Window)>)>;

pub(super) fn trials<'w>(windows: impl Iterator<Item = (usize, &'w Window)>) -> BTreeMap<u32, Trials<'w>> {
    let mut all = BTreeMap::<u32, Trials>::new();
    for (number, window) in windows {
        let Some(trial) = &window.circumstances.trial else { continue };
        let series = all.entry(trial.series).or_default();
        match series.last_mut() {
            Some((last, windows)) if *last == trial => windows.push((number, window)),
            _ => series.push((trial, vec![(number, window)])),
        }
    }
    all
}

/// What each trial of one series sent.
pub(super) struct Results<'w>(Vec<(&'w Change, Sent)>);

impl<'w> Results<'w> {
    pub(super) fn of(trials: &Trials<'w>, scanner: &Scanner<'_>) -> Self {
        let compared = trials
            .iter()
            .filter(|(trial, _)| matches!(trial.change, Change::Nothing | Change::Secrets { .. }));
        Self(
            compared
                .map(|(trial, windows)| (&trial.change, Sent::by(windows.iter().copied(), scanner)))
                .collect(),
        )
    }

    pub(super) fn with(&self, change: &Change) -> Vec<&Sent> {
        self.0.iter().filter(|(each, _)| *each == change).map(|(_, sent)| sent).collect()
    }

    /// Each canary that a domain's traffic depends on, with a launch that shows that traffic. Two usual launches must
    /// agree, and two with all secrets changed must both differ from them.
    fn dependences(&self, size: SecretSize) -> Vec<(&str, String, &Sent)> {
        let (usual, changed) =
            (self.with(&Change::Nothing), self.with(&Change::Secrets { size, only: None }));
        let ([_, _, ..], [once, twice, ..]) = (&usual[..], &changed[..]) else { return Vec::new() };
        let domains = &Sent::differences(&usual, once, size) & &Sent::differences(&usual, twice, size);
        let mut found = Vec::new();
        for (change, sent) in &self.0 {
            if let Change::Secrets { size: its_size, only: Some(label) } = change
                && *its_size == size
            {
                let its_domains = &Sent::differences(&usual, sent, size) & &domains;
                found.extend(its_domains.into_iter().map(|domain| (label.as_str(), domain, sent)));
            }
        }
        let explained: BTreeSet<_> = found.iter().map(|(_, domain, _)| domain.clone()).collect();
        found.extend(domains.difference(&explained).map(|domain| (SEVERAL, domain.clone(), *once)));
        // The longest value is the one with the secret in it, where that was longer or no shorter.
        let showing = |sent: &'_ Sent, domain: &String| {
            size == SecretSize::Longer
                && sent
                    .0
                    .get(domain)
                    .is_some_and(|it| usual[0].0.get(domain).is_none_or(|usual| it.bytes > usual.bytes))
        };
        found
            .into_iter()
            .map(|(label, domain, sent)| {
                (label, domain.clone(), if showing(sent, &domain) { sent } else { usual[0] })
            })
            .collect()
    }
}

/// A flow for each secret that the record's trials show to be sent in a form that cannot be read.
pub(in crate::observe) fn flows(
    record: &Record,
    scanner: &Scanner<'_>,
    normalizer: &Normalizer<'_>,
) -> Vec<Joined> {
    let mut flows = Vec::new();
    for trials in trials(record.windows().enumerate()).values() {
        let results = Results::of(trials, scanner);
        for (label, domain, sent) in
            [SecretSize::Longer, SecretSize::Shorter].into_iter().flat_map(|size| results.dependences(size))
        {
            let Some((_, window, time, place)) =
                sent.0.get(&domain).and_then(|parcel| parcel.longest.as_ref())
            else {
                continue;
            };
            let host =
                if place.channel == Channel::Dns { format!("{DATA}.{domain}") } else { place.host.clone() };
            let flow = Flow {
                canary: label.into(),
                channel: place.channel,
                to: normalizer.host(&host),
                field: place.field.as_deref().map(|field| normalizer.text(field)),
                encodings: vec![CIPHER.into()],
                ..Flow::default()
            };
            flows.push(Joined { window: *window, time: *time, flow });
        }
    }
    flows
}
