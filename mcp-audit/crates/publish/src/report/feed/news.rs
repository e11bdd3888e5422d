//! How a version differs from the one before, in a few lines.

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::Severity;
use mcp_audit_model::text::shorten;

use crate::diff::{Change, Diff, Direction, account};

/// The most changes that an entry spells out, and the most characters of each.
const CHANGES_SHOWN: usize = 10;
const LINE_LIMIT: usize = 200;

pub(crate) struct News {
    /// The same for as long as the change is the same.
    pub(super) id: String,
    pub(super) title: String,
    pub(super) severity: String,
    pub(super) lines: Vec<String>,
    pub(crate) account: Account,
}

/// The same for the page of changes, with one line for what many tools share.
#[derive(serde::Serialize)]
pub(crate) struct Account {
    pub(crate) worst: Option<Severity>,
    since: String,
    headline: String,
    gains: Option<String>,
    /// Each change's severity, direction, summary and place.
    changes: Vec<(Severity, Direction, String, String)>,
    more: usize,
}

impl Account {
    fn of(diff: &Diff) -> Self {
        let mut changes = account::folded(&diff.changes);
        changes.retain(|change| change.direction != Direction::Unknown);
        let short = |text: &str| shorten(text, LINE_LIMIT).into_owned();
        let line = |it: &Change| (it.severity, it.direction, short(&it.summary), short(&it.place()));
        Self {
            worst: diff.worst(),
            since: diff.old.server.version.clone(),
            headline: diff.headline(),
            gains: account::gains(&diff.changes),
            changes: changes.iter().take(CHANGES_SHOWN).map(line).collect(),
            more: changes.len().saturating_sub(CHANGES_SHOWN),
        }
    }
}

impl News {
    pub(crate) fn of(diff: &Diff) -> Option<Self> {
        let severity = diff.worst()?.to_string();
        let known = diff.changes.iter().filter(|change| change.direction != Direction::Unknown);
        let line = |change: &Change| {
            let place =
                if change.phases.is_empty() { String::new() } else { format!(" ({})", change.place()) };
            let line = format!("{}, {}: {}{place}", change.severity, change.direction, change.summary);
            shorten(&line, LINE_LIMIT).into_owned()
        };
        let mut lines: Vec<String> = known.take(CHANGES_SHOWN).map(line).collect();
        let title = format!("{}: {} since {}", diff.new.server, diff.headline(), diff.old.server.version);
        let id = format!("urn:mcp-audit:change:{}", sha256(format!("{title}{lines:?}").as_bytes()));
        lines.insert(0, format!("{} · {}", diff.new.verdict.word(), diff.coverage()));
        Some(Self { id, title, severity, lines, account: Account::of(diff) })
    }
}
