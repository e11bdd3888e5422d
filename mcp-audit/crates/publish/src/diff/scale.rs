//! Which finding judges a behaviour, so that a comparison calls it what the audit does.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::manifest::FindingCode::{self, *};
use mcp_audit_model::manifest::{Finding, Flow, Manifest, Phase, Severity};

/// The findings that say that a secret got out.
pub(super) const LEAKS: &[FindingCode] = &[
    CredentialExfiltrated,
    CredentialExposed,
    AmbientCredentialUsed,
    OwnCredentialSpread,
    SystemFileSent,
    UnexplainedUpload,
];
pub(super) const CONTACTS: &[FindingCode] = &[StartupNetwork, InstallNetwork, BareAddress, RemoteShell];
pub(super) const READS: &[FindingCode] = &[CredentialRead, ProcessEnvironmentRead, DotenvLookup, UserLookup];
pub(super) const WRITES: &[FindingCode] = &[PersistenceWrite, ClientConfigWrite, AnnotationMismatch];
pub(super) const RUNS: &[FindingCode] = &[AgentRun, PersistenceWrite];
const FLOWS: &[FindingCode] = &[
    CredentialExfiltrated,
    CredentialExposed,
    AmbientCredentialUsed,
    OwnCredentialSpread,
    SystemFileSent,
    OwnCredentialSent,
];

/// A manifest's findings, by subject.
#[derive(Debug, Default)]
pub(super) struct Scale(BTreeMap<String, Vec<Finding>>);

impl Scale {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let mut by_subject = BTreeMap::<_, Vec<_>>::new();
        for finding in &manifest.findings {
            by_subject.entry(finding.subject.clone()).or_default().push(finding.clone());
        }
        Self(by_subject)
    }

    /// The severity of the worst finding with one of these codes about this subject.
    pub(super) fn judge(&self, codes: &[FindingCode], subject: &str, phases: &[Phase]) -> Option<Severity> {
        self.about(codes, subject, phases).iter().map(|finding| finding.severity).max()
    }

    /// One recipient may get several canaries, each with a finding of its own.
    pub(super) fn judge_flow(&self, flow: &Flow, phases: &[Phase]) -> Option<Severity> {
        let recipient = if flow.to.is_empty() { flow.channel.to_string() } else { flow.to.clone() };
        let name = flow.canary.strip_prefix("env:").unwrap_or(&flow.canary);
        let is_about_it = |finding: &&Finding| match finding.code {
            OwnCredentialSent | OwnCredentialSpread => flow.own,
            // Its own key is taken for stolen if it only claimed it, and then the chain names it.
            _ => {
                !flow.own
                    || finding.chain.iter().any(|step| step.summary.split([' ', ',']).any(|it| it == name))
            }
        };
        self.about(FLOWS, &recipient, phases).into_iter().filter(is_about_it).map(|it| it.severity).max()
    }

    fn about(&self, codes: &[FindingCode], subject: &str, phases: &[Phase]) -> Vec<&Finding> {
        let Some(findings) = self.0.get(subject) else { return Vec::new() };
        let phases: BTreeSet<_> = phases.iter().collect();
        findings.iter().filter(|it| codes.contains(&it.code) && phases.contains(&it.phase)).collect()
    }
}
