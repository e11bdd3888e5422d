//! Keeps the details of a flaw from the public.

use super::{Finding, FindingCode, Flaw, Manifest, Phase};

impl Manifest {
    /// Puts one finding of the same severity, and with no details, in place of its flaws.
    pub fn withhold_flaws(&mut self) {
        let is_flaw = |it: &mut Finding| Flaw::of(it.code).is_some() || it.code == FindingCode::Withheld;
        let Some(severity) = self.findings.extract_if(.., is_flaw).map(|it| it.severity).max() else {
            return;
        };
        let summary = "has a flaw, whose details are withheld".into();
        let place = self.findings.partition_point(|it| it.severity >= severity);
        self.findings
            .insert(place, Finding::new(FindingCode::Withheld, severity, &Phase::Startup, "", summary));
        self.powers = self.seen_powers();
    }
}
