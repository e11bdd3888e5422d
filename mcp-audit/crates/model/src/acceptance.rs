//! Findings and gaps that the user has accepted.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::manifest::{Finding, Gap, Phase};

/// A finding or gap that the user has read and allows. It changes the exit status, never the manifest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acceptance {
    /// A finding's or a gap's code.
    pub code: String,
    /// Absent only for a gap that has no phase.
    pub phase: Option<Phase>,
    pub subject: String,
    pub reason: String,
}

impl Acceptance {
    fn covers(&self, code: &dyn fmt::Display, phase: Option<&Phase>, subject: &str) -> bool {
        self.code == code.to_string() && self.phase.as_ref() == phase && self.subject == subject
    }
}

pub fn acceptance_of<'a>(finding: &Finding, accepted: &'a [Acceptance]) -> Option<&'a Acceptance> {
    accepted.iter().find(|entry| entry.covers(&finding.code, Some(&finding.phase), &finding.subject))
}

pub fn acceptance_of_gap<'a>(gap: &Gap, accepted: &'a [Acceptance]) -> Option<&'a Acceptance> {
    accepted.iter().find(|entry| entry.covers(&gap.code, gap.phase.as_ref(), &gap.subject))
}
