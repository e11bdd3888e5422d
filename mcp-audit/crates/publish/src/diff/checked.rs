//! Judges a fresh audit against its approval.

use std::collections::BTreeMap;

use mcp_audit_model::acceptance::{Acceptance, acceptance_of, acceptance_of_gap};
use mcp_audit_model::manifest::{
    FindingCode, Gap, GapCode, Manifest, Phase, RULES_WITH_CAUSES, Server, Severity, Status, ToolOutcome,
};
use serde::Serialize;

use super::{Change, Diff, Direction, Kind, compare, first_sight};
use crate::render::coverage;

/// The accepted findings, by phase and subject.
type Excused<'a> = BTreeMap<(&'a Phase, &'a str), Vec<(FindingCode, &'a Acceptance)>>;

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
    /// Gaps that only newer rules than the approval's find in the same package. They count once it is updated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deferred_gaps: Vec<Gap>,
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
        let mut diff = approval.map_or_else(|| first_sight(fresh), |approval| compare(approval, fresh));
        diff.changes.extend(approval.into_iter().flat_map(|approval| gone_unseen(approval, fresh)));
        diff.changes.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let mut excused = Excused::new();
        for finding in &fresh.findings {
            let entry = acceptance_of(finding, accepted).map(|acceptance| (finding.code, acceptance));
            excused.entry((&finding.phase, &finding.subject)).or_default().extend(entry);
        }
        for change in &mut diff.changes {
            change.accepted = acceptance(change, &excused).map(|acceptance| acceptance.reason.clone());
        }
        let failed = fresh.status == Status::Failed;
        let open = fresh.gaps.iter().filter(|gap| failed || acceptance_of_gap(gap, accepted).is_none());
        let is_deferred = |gap: &Gap| !failed && approval.is_some_and(|it| predates(it, gap, fresh, &diff));
        let (deferred_gaps, gaps): (Vec<_>, Vec<_>) = open.cloned().partition(is_deferred);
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
            deferred_gaps,
            diff,
        }
    }

    /// The medium and high findings and changes that approving the fresh audit lets pass from now on.
    pub fn at_stake(&self) -> Vec<Change> {
        let is_grave = |change: &&Change| {
            change.severity >= Severity::Medium
                && change.accepted.is_none()
                && change.appears.unwrap_or(change.direction) != Direction::Lost
                // At first sight a change is only as severe as the finding about it, which is enough to name.
                && (self.approved || change.kind == Kind::Finding)
        };
        self.diff.changes.iter().filter(is_grave).cloned().collect()
    }
}

/// Whether a gap comes of our looking harder than when the approval was made, and not of the server.
fn predates(approval: &Manifest, gap: &Gap, fresh: &Manifest, diff: &Diff) -> bool {
    let rules = approval.conditions.rules;
    let is_same_package =
        !fresh.server.integrity.is_empty() && approval.server.integrity == fresh.server.integrity;
    match gap.code {
        _ if rules >= fresh.conditions.rules || approval.gaps.iter().any(|had| had.code == gap.code) => false,
        GapCode::ToolsUnseen if rules < RULES_WITH_CAUSES => is_same_package,
        // It comes of the run, under any rules, and may hide a leak.
        GapCode::EventsLost => false,
        _ => diff.only_rules_differ,
    }
}

/// Each tool that the approval saw and this audit did not, though it tried. It may now do anything.
fn gone_unseen(approval: &Manifest, fresh: &Manifest) -> Vec<Change> {
    // Other rules judge outcomes differently, and a failure says once that nothing was seen.
    if approval.conditions.rules != fresh.conditions.rules || fresh.status == Status::Failed {
        return Vec::new();
    }
    let is_left_out = |outcome| outcome == ToolOutcome::NotCalled && fresh.conditions.leaves_tools_out();
    let unseen = fresh.coverage.tools.iter().filter(|(_, now)| !now.is_exercised() && !is_left_out(**now));
    let groups = fresh.coverage.unseen.iter().rev();
    let causes: BTreeMap<_, _> =
        groups.flat_map(|group| group.tools.iter().map(|it| (it, &group.cause))).collect();
    let changes = unseen.filter_map(|(tool, now)| {
        let before = approval.coverage.tools.get(tool).filter(|before| before.is_exercised())?;
        let summary =
            format!("the tool {tool} {} when it was approved, and is now unseen", coverage::word(*before));
        let change = Change::new(Direction::Changed, Kind::Tool, Severity::Medium, tool, &summary);
        let reason = causes.get(tool).map_or_else(|| now.to_string(), |cause| (*cause).clone());
        Some(Change { phases: vec![Phase::Tool(tool.clone())], ..change }.unknown(reason))
    });
    changes.collect()
}

/// Accepting a finding accepts it, and the new host, path or program that is its subject, in its phase.
fn acceptance<'a>(change: &Change, excused: &Excused<'a>) -> Option<&'a Acceptance> {
    if change.direction == Direction::Lost || change.appears == Some(Direction::Lost) {
        return None;
    }
    let speaks_for = |code| match change.kind {
        Kind::Finding => change.code == Some(code),
        Kind::Host | Kind::Lookup | Kind::Request | Kind::Listener => true,
        Kind::Program | Kind::Privilege | Kind::SensitivePath | Kind::File => true,
        _ => false,
    };
    let in_phase = |phase: &Phase| {
        let findings = excused.get(&(phase, change.subject.as_str()))?;
        findings.iter().find(|(code, _)| speaks_for(*code)).map(|(_, acceptance)| *acceptance)
    };
    change.phases.iter().map(in_phase).collect::<Option<Vec<_>>>()?.pop()
}
