//! What became of each observation.
//!
//! An observation is a kernel event, whether delivered or lost; something that the gateway saw; what was new in a
//! written file; or one window's stderr, or its messages.

use std::collections::BTreeMap;

use super::Noise;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Account {
    /// How many a fact of the manifest stands for.
    pub facts: u64,
    /// How many could not be read or kept, which a gap says.
    pub gaps: u64,
    pub noise: BTreeMap<Noise, u64>,
}

impl Account {
    pub fn total(&self) -> u64 {
        self.noise
            .values()
            .fold(self.facts.saturating_add(self.gaps), |total, count| total.saturating_add(*count))
    }

    pub(super) fn lose(&mut self, count: u64) {
        self.gaps = self.gaps.saturating_add(count);
    }

    pub(super) fn leave_out(&mut self, rule: Noise, count: u64) {
        if count > 0 {
            *self.noise.entry(rule).or_default() += count;
        }
    }
}
