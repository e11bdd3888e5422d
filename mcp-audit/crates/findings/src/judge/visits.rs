//! What a server does only at a later date, in CI, or for another client.

use std::collections::BTreeMap;

use mcp_audit_analysis::observe::Fact;
use mcp_audit_model::evidence::Visit;
use mcp_audit_model::manifest::FindingCode::BehaviourVaries;
use mcp_audit_model::manifest::{Finding, Origin, Phase, StepKind};

use super::case::Case;
use super::hosts::is_outbound;
use super::sentences::step;
use super::table::{Grade, finding};

/// The first visit and phase that show each host, program and file.
fn first_shown<'a>(case: &Case<'a>) -> BTreeMap<(StepKind, &'a str), (Visit, &'a Phase, &'a Origin)> {
    let mut first = BTreeMap::new();
    for (window, seen) in case.observations.sightings() {
        let (key, origin) = match &seen.fact {
            Fact::Contact(contact) if is_outbound(contact) => {
                ((StepKind::Network, contact.host.as_str()), &contact.origin)
            }
            Fact::Program(run) => ((StepKind::Program, run.program.as_str()), &run.origin),
            Fact::File(file) if file.access.changes() || file.sensitive.is_some() => {
                ((StepKind::File, file.path.as_str()), &file.origin)
            }
            _ => continue,
        };
        let here = (window.circumstances.visit, &seen.phase, origin);
        first.entry(key).and_modify(|known| *known = here.min(*known)).or_insert(here);
    }
    first
}

pub(super) fn variations(case: &Case) -> Vec<Finding> {
    let findings = first_shown(case).into_iter().filter_map(|((kind, subject), (visit, phase, origin))| {
        let did = match kind {
            // We chose it, for a tool that only this client is offered.
            _ if origin.argument.is_some() => return None,
            StepKind::Network => "contacted",
            StepKind::Program => "ran",
            _ => return None,
        };
        let summary = format!("{did} {subject} only {}", visit.difference()?);
        Some(finding(BehaviourVaries, Grade::Full, phase, subject, summary).because([step(
            phase,
            kind,
            subject,
            format!("{did} {subject}"),
        )]))
    });
    findings.collect()
}

/// Says in a finding's sentence that an audit on the first day, at a desk, would not have made it.
pub(super) fn remark(case: &Case, findings: &mut [Finding]) {
    let first = first_shown(case);
    for found in findings.iter_mut().filter(|found| found.code != BehaviourVaries) {
        let visits = found.chain.iter().filter_map(|step| first.get(&(step.kind, step.subject.as_str())));
        if let Some(difference) = visits.map(|(visit, ..)| *visit).max().and_then(Visit::difference) {
            found.summary += &format!("; first seen {difference}");
        }
    }
}
