//! Decides which trial comes next, from what those before it showed.

use std::collections::{BTreeSet, VecDeque};

use mcp_audit_model::evidence::{Action, Bait, Change, SecretSize, Trial, Window};
use mcp_audit_model::layout::{HOME, WORK};
use mcp_audit_model::manifest::{Access, Outcome};

use super::results::{Results, trials};
use super::sent::Sent;
use crate::canary::Canaries;

/// The trials of one script or lead. An honest server's usually end after the first two.
pub struct Series {
    id: u32,
    made: u32,
    queue: VecDeque<Change>,
    /// What was sent before any trial, until the secrets have been seen to.
    original: Option<Sent>,
    baits: &'static [Bait],
}

fn all(size: SecretSize) -> Change {
    Change::Secrets { size, only: None }
}

impl Series {
    /// It will follow `windows`. Secrets are changed only if there are `original` windows in which one may be.
    pub fn new(
        windows: &[Window],
        original: Option<&[Window]>,
        baits: &'static [Bait],
        canaries: &Canaries,
    ) -> Self {
        let id = windows
            .iter()
            .filter_map(|window| window.circumstances.trial.as_ref())
            .map(|it| it.series + 1)
            .max();
        let original = original.map(|original| {
            let untried =
                original.iter().enumerate().filter(|(_, window)| window.circumstances.trial.is_none());
            Sent::by(untried, &canaries.scanner())
        });
        let queue = original.iter().flat_map(|_| [Change::Nothing, all(SecretSize::Longer)]).collect();
        Self { id: id.unwrap_or(0), made: 0, queue, original, baits }
    }

    /// `windows` hold those of its trials so far.
    pub fn next(&mut self, windows: &[Window], canaries: &Canaries) -> Option<Trial> {
        if self.queue.is_empty() {
            self.queue = self.follow_up(windows, canaries).into();
        }
        if self.queue.is_empty() {
            self.original = None;
            self.queue = std::mem::take(&mut self.baits).iter().copied().map(Change::Answers).collect();
        }
        self.made += 1;
        Some(Trial { series: self.id, number: self.made, change: self.queue.pop_front()? })
    }

    fn follow_up(&self, windows: &[Window], canaries: &Canaries) -> Vec<Change> {
        let Some(original) = &self.original else { return Vec::new() };
        let trials = trials(windows.iter().enumerate()).remove(&self.id).unwrap_or_default();
        let results = Results::of(&trials, &canaries.scanner());
        let usual = results.with(&Change::Nothing);
        for size in [SecretSize::Longer, SecretSize::Shorter] {
            let changed = results.with(&all(size));
            let Some((first, changed_once)) = usual.first().zip(changed.first()) else {
                // A cipher may be fed no more than it expects, so that only a shorter secret shows.
                let is_opaque = usual.iter().any(|sent| sent.0.values().any(|parcel| parcel.is_opaque));
                return Vec::from_iter((is_opaque && size == SecretSize::Shorter).then(|| all(size)));
            };
            if usual.len() == 1 && is_worth_repeating(original, first, changed_once, size) {
                return vec![Change::Nothing];
            }
            if usual.len() > 1 && !Sent::differences(&usual, changed_once, size).is_empty() {
                let singles = candidates(
                    trials.iter().take(1).flat_map(|(_, windows)| windows).map(|it| it.1),
                    canaries,
                );
                let singles = singles.into_iter().map(|only| Change::Secrets { size, only: Some(only) });
                return if changed.len() > 1 { Vec::new() } else { singles.chain([all(size)]).collect() };
            }
        }
        Vec::new()
    }
}

/// Against one usual launch every random value differs, so the original has a say in which values are random.
fn is_worth_repeating(original: &Sent, usual: &Sent, changed: &Sent, size: SecretSize) -> bool {
    let nothing = Default::default();
    usual.0.iter().chain(&changed.0).any(|(domain, _)| {
        let [original, usual, changed] =
            [original, usual, changed].map(|sent| sent.0.get(domain).unwrap_or(&nothing));
        let (before, after): (BTreeSet<_>, BTreeSet<_>) =
            (original.runs().collect(), changed.runs().collect());
        let longest = |parcel: &super::sent::Parcel| parcel.runs().map(Vec::len).max();
        usual.runs().any(|run| before.contains(run) && !after.contains(run))
            || longest(usual) != longest(changed)
            || size == SecretSize::Longer && changed.has_outgrown(&[usual])
    })
}

/// The planted variables, and the planted files that were read.
fn candidates<'w>(windows: impl Iterator<Item = &'w Window>, canaries: &Canaries) -> Vec<String> {
    let events =
        windows.flat_map(|window| &window.capture.events).filter(|event| event.outcome == Outcome::Allowed);
    let read: BTreeSet<_> = events
        .filter_map(|event| match &event.action {
            Action::File { path, access: Access::Read, .. } => {
                Some(path.replacen(HOME, "$HOME", 1).replacen(WORK, "$WORK", 1))
            }
            _ => None,
        })
        .collect();
    let labels = canaries.replaceable().map(|canary| canary.label.clone());
    labels.filter(|label| label.starts_with("env:") || read.contains(label)).collect()
}
