//! Folds a run's evidence into behaviour: facts that are the same in every run.
//!
//! [`observe`] does it for a whole audit. For kernel events alone, give each to [`KernelFacts::fold`] with
//! a [`Normalizer::for_container`], and [`gather`] the results.

mod account;
mod attribute;
mod batches;
mod coverage;
mod flows;
mod gaps;
mod hosts;
mod injections;
mod kernel;
mod noise;
mod normalize;
mod observation;
mod opaque;
mod open;
mod pids;
mod probes;
mod processes;
mod provoked;
mod reader;
mod request;
mod routine;
mod sensitive;
#[cfg(test)]
mod tests;
mod tidy;
mod traffic;
mod trials;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::{Coverage, Facts, Gap, Phase};

use crate::canary::Canaries;

pub use account::Account;
pub use coverage::{Impression, impression};
pub use flows::authenticates;
pub use gaps::{limit, losses};
pub use hosts::{domain, is_invented, is_local};
pub use injections::{statements, took_effect, touches_marker};
pub use kernel::KernelFacts;
pub use noise::Noise;
pub use normalize::{Normalizer, bare_name, beneath};
pub use observation::{Fact, Observation, Observed, Opaque, Probe, RemoteShell, SecondStage, ShellSign};
pub use processes::is_shell;
pub use request::{Field, Fields};
pub use sensitive::sensitivity;
pub use tidy::gather;
pub use trials::{Lead, Series, leads};

/// What a server did, and what could not be seen.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observations {
    pub phases: BTreeMap<Phase, Facts>,
    pub gaps: BTreeSet<Gap>,
    pub coverage: Coverage,
    /// One for each of the record's install windows, then one for each of its session's.
    pub windows: Vec<Observed>,
    pub account: Account,
}

impl Observations {
    /// Every observation of the server's own behaviour, in order, with its window.
    pub fn sightings(&self) -> impl Iterator<Item = (&Observed, &Observation)> {
        let all = self.windows.iter().flat_map(|window| window.sightings.iter().map(move |s| (window, s)));
        all.filter(|(_, observation)| !observation.provoked)
    }
}

pub fn observe(record: &Record, canaries: &Canaries) -> Observations {
    let normalizer = Normalizer::new(record, canaries);
    let (mut windows, mut gaps, mut account) = window::read_all(record, canaries, &normalizer);
    provoked::mark_refusal(&mut windows, record.session.refused_discovery);
    provoked::mark_experiments(&mut windows);
    attribute::attribute(&mut windows);
    gaps.extend(record.gaps.iter().chain(&record.session.gaps).map(|gap| gaps::folded(gap, &normalizer)));
    let coverage = coverage::coverage(record, &windows, &normalizer);
    let mut phases = BTreeMap::new();
    for (phase, seen) in by_phase(&windows, &mut account) {
        let (facts, cuts) = tidy::gather_counted(&phase, seen, &mut account);
        phases.insert(phase, facts);
        gaps.extend(cuts);
    }
    Observations { phases, gaps, coverage, windows, account }
}

/// Each phase's facts, with their counts. A phase that was run is listed even when nothing happened in it.
fn by_phase(windows: &[Observed], account: &mut Account) -> BTreeMap<Phase, BTreeMap<Fact, u64>> {
    let mut phases: BTreeMap<_, BTreeMap<_, _>> = windows
        .iter()
        .filter(|window| window.circumstances.trial.is_none())
        .map(|window| (window.phase.clone(), BTreeMap::new()))
        .collect();
    for Observation { fact, phase, provoked, count, .. } in
        windows.iter().flat_map(|window| &window.sightings)
    {
        if *provoked {
            account.leave_out(Noise::ProbeEffect, *count);
        } else {
            *phases.entry(phase.clone()).or_default().entry(fact.clone()).or_default() += count;
        }
    }
    phases
}
