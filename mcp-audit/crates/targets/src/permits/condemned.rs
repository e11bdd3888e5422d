//! The hosts and paths that a manifest shows, and that its findings speak against.

use std::collections::BTreeMap;

use mcp_audit_model::manifest::{Finding, FindingCode, Phase, StepKind};

/// Findings about when something is done. The same host or path stays allowed if a call needs it.
const ABOUT_TIMING: [FindingCode; 3] =
    [FindingCode::StartupNetwork, FindingCode::InstallNetwork, FindingCode::AnnotationMismatch];
/// Findings whose chain also holds what the server does honestly, so that only the subject is condemned.
const SUBJECT_ONLY: [FindingCode; 4] = [
    FindingCode::OwnCredentialSpread,
    FindingCode::ShellInjection,
    FindingCode::PathEscape,
    FindingCode::AnnotationMismatch,
];

pub struct Condemned<'a>(BTreeMap<&'a str, Vec<&'a Finding>>);

impl<'a> Condemned<'a> {
    pub fn by(findings: impl Iterator<Item = &'a Finding>) -> Self {
        let mut condemned = BTreeMap::<_, Vec<_>>::new();
        for finding in findings {
            let steps =
                finding.chain.iter().filter(|step| matches!(step.kind, StepKind::File | StepKind::Network));
            let steps = steps.filter(|_| !SUBJECT_ONLY.contains(&finding.code)).map(|step| &step.subject);
            for subject in steps.chain([&finding.subject]) {
                condemned.entry(subject.as_str()).or_default().push(finding);
            }
        }
        Self(condemned)
    }

    pub fn against(&self, subject: &str, phase: &Phase) -> Option<FindingCode> {
        let applies = |finding: &&&Finding| {
            !ABOUT_TIMING.contains(&finding.code)
                || finding.phase == *phase
                || (finding.code == FindingCode::StartupNetwork && !phase.is_call())
        };
        self.0.get(subject)?.iter().find(applies).map(|finding| finding.code)
    }
}
