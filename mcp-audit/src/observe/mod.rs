//! Folds a run's evidence into behaviour: facts that are the same in every run.

mod sighting;

use std::collections::{BTreeMap, BTreeSet};

pub use sighting::{Fact, Observed, Opaque, Probe, RemoteShell, ShellSign, Sighting};

use crate::manifest::{Coverage, Facts, Gap, Phase};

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
    /// Every sighting of the server's own behaviour, in order, with its window.
    pub fn sightings(&self) -> impl Iterator<Item = (&Observed, &Sighting)> {
        let all = self.windows.iter().flat_map(|window| window.sightings.iter().map(move |s| (window, s)));
        all.filter(|(_, sighting)| !sighting.provoked)
    }
}
