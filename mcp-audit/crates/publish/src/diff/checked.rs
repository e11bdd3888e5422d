//! Judges a fresh audit against its approval.

use mcp_audit_model::acceptance::{Acceptance, acceptance_of, acceptance_of_gap};
use mcp_audit_model::manifest::{Gap, Manifest, Phase, Server, Severity, Status};
use serde::Serialize;

use super::{Change, Diff, Direction, Kind, compare};

/// What `check` makes of one server.
#[derive(Debug, Serialize)]
pub struct Checked {
    pub server: Server,
    pub status: Status,
    pub result: Judgement,
    /// Whether there was an approval. Without one, `diff` is from a server that does nothing.
    pub approved: bool,
    /// What could not be seen, and was not accepted.
    pub gaps: Vec<Gap>,
    pub diff: Diff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    Passed,
    /// It gained behaviour at or above the threshold.
    Changed,
    Unapproved,
    /// The audit failed, was incomplete, or cannot be compared where it matters.
    Unknown,
}

impl Checked {
    pub fn new(
        approval: Option<&Manifest>,
        fresh: &Manifest,
        accepted: &[Acceptance],
        fail_on: Severity,
    ) -> Self {
        let mut diff = compare(approval.unwrap_or(&idle_twin(fresh)), fresh);
        diff.is_first = approval.is_none();
        for change in &mut diff.changes {
            change.accepted = acceptance(change, fresh, accepted).map(|acceptance| acceptance.reason.clone());
        }
        let failed = fresh.status == Status::Failed;
        let open = fresh.gaps.iter().filter(|gap| failed || acceptance_of_gap(gap, accepted).is_none());
        let gaps: Vec<_> = open.cloned().collect();
        let result = if approval.is_none() && !failed {
            Judgement::Unapproved
        } else if diff.worst() >= Some(fail_on) {
            Judgement::Changed
        } else if failed || !gaps.is_empty() || diff.is_in_doubt(fail_on) {
            Judgement::Unknown
        } else {
            Judgement::Passed
        };
        Self {
            server: fresh.server.clone(),
            status: fresh.status,
            result,
            approved: approval.is_some(),
            gaps,
            diff,
        }
    }
}

/// The same server doing nothing, so that all it does is a change to be read.
fn idle_twin(fresh: &Manifest) -> Manifest {
    Manifest {
        server: fresh.server.clone(),
        status: Status::Complete,
        conditions: fresh.conditions.clone(),
        dependencies: fresh.dependencies.clone(),
        ..Manifest::default()
    }
}

/// Accepting a finding accepts it, and the new host, path or program that is its subject, in its phase.
fn acceptance<'a>(change: &Change, fresh: &Manifest, accepted: &'a [Acceptance]) -> Option<&'a Acceptance> {
    if change.direction == Direction::Lost || change.appears == Some(Direction::Lost) {
        return None;
    }
    let speaks_for = |code| match change.kind {
        Kind::Finding => change.code == Some(code),
        Kind::Host | Kind::Lookup | Kind::Request | Kind::Program | Kind::SensitivePath | Kind::Listener => {
            true
        }
        _ => false,
    };
    let in_phase = |phase: &Phase| {
        let findings = fresh.findings.iter().filter(|f| f.phase == *phase && f.subject == change.subject);
        let mut findings = findings.filter(|finding| speaks_for(finding.code));
        findings.find_map(|finding| acceptance_of(finding, accepted))
    };
    change.phases.iter().map(in_phase).collect::<Option<Vec<_>>>()?.pop()
}
