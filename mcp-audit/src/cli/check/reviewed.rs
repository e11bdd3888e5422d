//! What `check` makes of one server, and how it says so.

use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{Severity, Status};
use mcp_audit_model::text::count;
use mcp_audit_publish::diff::checked::{Checked, Judgement};
use mcp_audit_publish::diff::terminal::{self, Length};
use mcp_audit_publish::diff::{Change, markdown};
use mcp_audit_publish::render::style::{self, paint, plain};
use mcp_audit_publish::rules::Compliance;
use mcp_audit_publish::rules::output::stale_acceptance;
use serde::Serialize;

use crate::cli::outcome::ExitStatus;
use crate::cli::rules;

#[derive(Serialize)]
pub(super) struct Reviewed {
    #[serde(flatten)]
    pub checked: Checked,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Compliance>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale_acceptances: Vec<Acceptance>,
    /// Whether this run approved it.
    pub updated: bool,
    /// The medium and high findings and changes that this run approved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub newly_approved: Vec<Change>,
    /// The command that approves this server alone.
    #[serde(skip)]
    pub command: String,
    /// Whether it was to be approved.
    #[serde(skip)]
    pub updating: bool,
}

impl Reviewed {
    fn under_rules(&self) -> ExitStatus {
        self.rules.as_ref().map_or(ExitStatus::Clean, rules::status)
    }

    /// A failed audit approves nothing, and nor does one that is not known to keep the rules.
    pub(super) fn is_approved_now(&self) -> bool {
        self.updating && self.checked.status != Status::Failed && self.under_rules() == ExitStatus::Clean
    }

    fn has_no_gap(&self) -> bool {
        self.checked.gaps.is_empty() && self.checked.deferred_gaps.is_empty()
    }

    /// Apart from the rules.
    pub(super) fn status(&self) -> ExitStatus {
        match self.checked.result {
            _ if self.is_approved_now() && self.has_no_gap() => ExitStatus::Clean,
            _ if self.updating => ExitStatus::Unseen,
            Judgement::Passed => ExitStatus::Clean,
            Judgement::Changed | Judgement::Unapproved => ExitStatus::Found,
            Judgement::Unknown => ExitStatus::Unseen,
        }
    }

    /// What came of it, and what to do about it. `code` marks a command.
    fn conclusion(&self, code: fn(&str) -> String) -> String {
        let (checked, updating) = (&self.checked, self.updating);
        let (failed, command) = (checked.status == Status::Failed, code(&self.command));
        match (checked.result, self.under_rules()) {
            _ if updating && failed => "The audit failed, so nothing was approved.".into(),
            (_, ExitStatus::Found) => {
                "It breaks the rules, which no approval overrides. Drop it, or add an exception to them.".into()
            }
            (Judgement::Unknown, _) if failed => "The audit failed. Fix its cause, above.".into(),
            (_, ExitStatus::Unseen) if updating || checked.result == Judgement::Passed => {
                "It cannot be held to the rules, so it neither passes nor is approved. Fix the cause, above.".into()
            }
            _ if updating && self.has_no_gap() => "Approved.".into(),
            _ if updating => {
                "Approved, but every check will exit with 3 until each gap is fixed or accepted in the list.".into()
            }
            (Judgement::Passed, _) if !checked.deferred_gaps.is_empty() => {
                "Passed: the package is the same, but this mcp-audit finds gaps that its approval was not held to. Fix each or accept it in the list, then run `mcp-audit check --update`.".into()
            }
            (Judgement::Passed, _) if checked.diff.only_rules_differ => {
                "Passed: the code is the same, and mcp-audit's rules are not. Read what is unknown, then run `mcp-audit check --update`.".into()
            }
            (Judgement::Passed, _) => "Passed.".into(),
            (Judgement::Changed, _) => format!("Changed. If you trust the change, approve it with {command}."),
            (Judgement::Unapproved, _) => format!("Not approved yet. Read what it does, then run {command}."),
            (Judgement::Unknown, _) if checked.gaps.is_empty() => {
                format!("It cannot be compared with its approval. Read what is unknown, then run {command}.")
            }
            (Judgement::Unknown, _) => "Not all of it could be seen. Fix each gap, or accept it in the list.".into(),
        }
    }

    pub(super) fn for_terminal(&self, length: Length) -> String {
        let mut out = terminal::render(&self.checked.diff, length);
        out.extend(self.rules.iter().map(|rules| rules.for_terminal(&self.checked.server)));
        let label = paint(style::WARNING, "stale    ");
        out.extend(
            self.stale_acceptances.iter().map(|it| format!("  {label} {}\n", plain(stale_acceptance(it)))),
        );
        out + &self.conclusion(|command| format!("`{}`", plain(command))) + "\n"
    }

    fn for_markdown(&self) -> String {
        let mut parts = vec![markdown::render(&self.checked.diff)];
        parts.extend(self.rules.iter().map(|rules| rules.for_markdown(&self.checked.server)));
        let stale = self.stale_acceptances.iter().map(stale_acceptance);
        parts.extend(stale.map(|sentence| format!("- **stale**: {}\n", markdown::code(&sentence))));
        parts.push(self.conclusion(markdown::code) + "\n");
        parts.join("\n")
    }

    /// Whether a reviewer has nothing to read.
    fn is_unchanged(&self) -> bool {
        let diff = &self.checked.diff;
        self.checked.result == Judgement::Passed
            && self.has_no_gap()
            && !diff.only_rules_differ
            && diff.old.server == diff.new.server
            && diff.changes.is_empty()
            && diff.dependencies.is_empty()
            && self.stale_acceptances.is_empty()
            && self.rules.as_ref().is_none_or(|rules| rules.is_quiet() && rules.excepted.is_empty())
    }
}

/// The servers that need reading, and then a line for each of the others.
pub(super) fn for_markdown(all: &[Reviewed]) -> String {
    let (unchanged, others): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.is_unchanged());
    let mut parts: Vec<_> = others.iter().map(|one| one.for_markdown()).collect();
    if !unchanged.is_empty() {
        let lines = unchanged.iter().map(|Reviewed { checked: Checked { server, diff, .. }, .. }| {
            format!("- {}: {} ({})\n", markdown::code(&server.to_string()), diff.headline(), diff.coverage())
        });
        parts.push(format!(
            "### Passed: {}\n\n{}",
            count(unchanged.len(), "server"),
            String::from_iter(lines)
        ));
    }
    parts.join("\n")
}

/// Says which medium and high findings were approved with no reason. It is empty if none was.
pub(super) fn warning(all: &[Reviewed], length: Length) -> String {
    let number = |severity| {
        all.iter().flat_map(|one| &one.newly_approved).filter(|it| it.severity == severity).count()
    };
    let (high, medium) = (number(Severity::High), number(Severity::Medium));
    if high + medium == 0 {
        return String::new();
    }
    let title = format!(
        "WARNING: you have approved {high} high and {medium} medium findings or changes, with no reason"
    );
    let mut out = format!("\n{}\n", paint(style::of_severity(Severity::High), title));
    for one in all.iter().filter(|one| !one.newly_approved.is_empty()) {
        out += &format!("{}\n", paint(style::STRONG, plain(&one.checked.server)));
        out += &terminal::changes(&one.newly_approved, length);
        out += &format!("  To record why: {}\n", plain(&one.command));
    }
    out + "To take it back, restore mcp-audit.lock/ from version control.\n"
}
