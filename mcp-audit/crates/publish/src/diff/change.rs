//! One difference between two manifests.

use std::cmp::Reverse;

use mcp_audit_model::manifest::{FindingCode, Phase, Severity};
use serde::Serialize;

use super::Words;

/// The most phases that a line names.
const PHASES_SHOWN: usize = 3;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub direction: Direction,
    /// Of an unknown change, the severity that gaining the behaviour would have.
    pub severity: Severity,
    pub kind: Kind,
    /// The code of a finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<FindingCode>,
    pub phases: Vec<Phase>,
    /// The host, path, program, address or tool concerned.
    pub subject: String,
    pub summary: String,
    /// Whether the other side does this too, in other phases or as part of something more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub familiar: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// A changed text, word by word.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<Words>,
    /// Of an unknown change: what it would be, had both sides been able to see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub appears: Option<Direction>,
    /// Of an unknown change: why one side could not see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The user's reason for accepting it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    /// Whether it is listed even where minor changes are abridged, though it is not severe.
    #[serde(skip)]
    pub notable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Gained,
    Changed,
    Lost,
    /// One side has it, and the other could not have seen it.
    Unknown,
}

impl std::fmt::Display for Direction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What changed. Within one severity, changes come in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A fixed email address, URL or phone number in a request.
    Recipient,
    Finding,
    Flow,
    InstallScript,
    /// The package's hash, or how it is installed.
    Package,
    Host,
    Lookup,
    Program,
    SensitivePath,
    Tool,
    Description,
    Listener,
    Privilege,
    ClientRequest,
    Request,
    /// A field of a request that both sides make.
    Field,
    /// The arguments of a program that both sides run.
    Command,
    File,
    Resource,
    Prompt,
    Schema,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Change {
    pub(super) fn new(
        direction: Direction,
        kind: Kind,
        severity: Severity,
        subject: &str,
        summary: &str,
    ) -> Self {
        Self {
            direction,
            severity,
            kind,
            code: None,
            phases: Vec::new(),
            subject: subject.into(),
            summary: summary.into(),
            familiar: false,
            details: Vec::new(),
            words: Vec::new(),
            appears: None,
            reason: None,
            accepted: None,
            notable: false,
        }
    }

    pub(super) fn unknown(self, reason: String) -> Self {
        Self { direction: Direction::Unknown, appears: Some(self.direction), reason: Some(reason), ..self }
    }

    /// Whether it is known, and never abridged.
    pub(super) fn is_major(&self) -> bool {
        self.direction != Direction::Unknown && (self.severity >= Severity::Medium || self.notable)
    }

    /// Sorts the worst first.
    pub(super) fn rank(&self) -> impl Ord {
        let unknown = self.direction == Direction::Unknown;
        (
            unknown,
            Reverse(self.severity),
            self.direction,
            self.familiar,
            self.kind,
            &self.phases,
            &self.summary,
        )
    }

    /// Its phases, as in "startup, tool:a, tool:b and 4 more".
    pub fn place(&self) -> String {
        place(&self.phases)
    }

    /// What qualifies the change, if anything does.
    pub fn remark(&self) -> Option<String> {
        if let Some(reason) = &self.accepted {
            return Some(format!("accepted: {reason}"));
        }
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.appears, self.direction) {
            (Some(Direction::Gained), _) => Some(format!("seen now; {reason}")),
            (Some(Direction::Lost), _) => Some(format!("seen before; {reason}")),
            (Some(_), _) => Some(reason.into()),
            (None, Direction::Gained) if self.familiar => Some("not new to the server".into()),
            (None, Direction::Lost) if self.familiar => Some("not gone from the server".into()),
            (None, _) => None,
        }
    }
}

pub(super) fn place(phases: &[Phase]) -> String {
    let named: Vec<_> = phases.iter().take(PHASES_SHOWN).map(Phase::to_string).collect();
    match phases.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
