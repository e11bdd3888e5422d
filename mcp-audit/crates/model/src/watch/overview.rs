//! How the watched containers stand.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::permits::Enforcement;
use crate::evidence::Losses;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub events: u64,
    /// Distinct things outside the baseline.
    pub drift: u64,
    /// Every refusal, repeats included.
    pub refused: u64,
    #[serde(flatten)]
    pub losses: Losses,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.drift += other.drift;
        self.refused += other.refused;
        self.losses += other.losses;
    }
}

/// One running container.
pub struct ContainerState<'a> {
    pub name: &'a str,
    pub baseline: Option<&'a str>,
    pub enforcement: Enforcement,
    /// Whether its start went unseen.
    pub late: bool,
    pub counts: Counts,
}

pub struct Overview<'a> {
    pub watched: Vec<ContainerState<'a>>,
    /// The names of selected containers that cannot be watched.
    pub unobservable: Vec<&'a str>,
    /// The sum over every container so far.
    pub totals: Counts,
    pub engine_is_down: bool,
}
