//! Folds a run's evidence into behaviour: facts that are the same in every run.
//!
//! [`observe`] does it for a whole audit. For kernel events alone, give each to [`KernelFacts::fold`] with
//! a [`Normalizer::for_container`], and [`gather`] the results.

mod attribute;
mod batches;
mod coverage;
mod flows;
mod gaps;
mod kernel;
mod normalize;
mod observation;
mod opaque;
mod open;
mod pids;
mod probes;
mod processes;
mod reader;
mod request;
mod routine;
mod sensitive;
#[cfg(test)]
pub(crate) mod tests;
mod tidy;
mod traffic;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::Record;
use mcp_audit_model::manifest::{Coverage, Facts, Gap, Phase};

use crate::canary::Canaries;

pub use flows::authenticates;
pub use gaps::{limit, losses};
pub use kernel::KernelFacts;
pub use normalize::{Normalizer, bare_name, beneath};
pub use observation::{Fact, Observation, Observed, Opaque, Probe, RemoteShell, ShellSign};
pub use processes::is_shell;
pub use sensitive::sensitivity;
pub use tidy::gather;

/// What a server did, and what could not be seen.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Observations {
    pub phases: BTreeMap<Phase, Facts>,
    pub gaps: BTreeSet<Gap>,
    pub coverage: Coverage,
    /// One for each of the record's install windows, then one for each of its session's.
    pub windows: Vec<Observed>,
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
    let (mut windows, mut gaps) = window::read_all(record, canaries, &normalizer);
    attribute::mark_refusal(&mut windows, record.session.refused_discovery);
    attribute::attribute(&mut windows);
    gaps.extend(record.gaps.iter().chain(&record.session.gaps).map(|gap| gaps::folded(gap, &normalizer)));
    let coverage = coverage::coverage(record, &windows);
    let mut observations = Observations { phases: BTreeMap::new(), gaps, coverage, windows };
    for (phase, seen) in by_phase(&observations) {
        let (facts, cuts) = gather(&phase, seen);
        observations.phases.insert(phase, facts);
        observations.gaps.extend(cuts);
    }
    observations
}

/// A phase that was run is listed even when nothing happened in it.
fn by_phase(observations: &Observations) -> BTreeMap<Phase, BTreeSet<Fact>> {
    let run = observations.windows.iter().map(|window| (window.phase.clone(), BTreeSet::new()));
    let mut phases: BTreeMap<_, _> = run.collect();
    for (_, observation) in observations.sightings() {
        phases.entry(observation.phase.clone()).or_default().insert(observation.fact.clone());
    }
    phases
}
