//! A comparison for a pull request.
//!
//! A server's text appears only in code spans, where it cannot link, mention anyone or draw anything.

use mcp_audit_model::manifest::Severity;
use mcp_audit_model::text::{count, printable, shorten};

use super::terminal::{DETAILS_SHOWN, LINE_LIMIT, WORDS_LIMIT};
use super::{Change, Diff, Direction, Edit, Words, account};
use crate::render::coverage::Shortfall;
use crate::render::shortfalls::{CAUSES_SHOWN, rest};

/// The most bytes that one group of changes takes. Three groups fit in a GitHub comment.
const GROUP_LIMIT: usize = 18_000;
/// The most runs of one changed text that are shown.
const RUNS_SHOWN: usize = 100;

pub fn render(diff: &Diff) -> String {
    let mut out = format!("### {}\n\n**{}** ({})\n", diff.title(code), diff.headline(), diff.coverage());
    out += &gains(diff);
    out += &shortfalls(&diff.new.shortfalls);
    out += &changes(&diff.changes);
    let moved: Vec<_> = diff.dependencies.iter().map(ToString::to_string).collect();
    for (title, lines) in
        [("Dependencies that moved under the same version", &moved), ("Unknown, because", &diff.caveats)]
    {
        if !lines.is_empty() {
            out += &format!("\n{title}:\n\n{}", list(lines, ""));
        }
    }
    out
}

/// Only what was gained, and the medium and high changes.
pub(super) fn account(diff: &Diff) -> String {
    gains(diff) + &major(&account::folded(&diff.changes))
}

fn gains(diff: &Diff) -> String {
    let verb = if diff.is_first { "It has" } else { "Gained" };
    account::gains(&diff.changes).map(|gains| format!("\n{verb} {gains}.\n")).unwrap_or_default()
}

fn major(changes: &[Change]) -> String {
    let major: Vec<_> = changes.iter().filter(|change| change.is_major()).collect();
    if major.is_empty() { String::new() } else { format!("\n{}", entries(&major)) }
}

fn shortfalls(groups: &[Shortfall]) -> String {
    let lines = groups.iter().take(CAUSES_SHOWN).map(|Shortfall { word, what, names, cause, said, cure }| {
        let parts = [("cause", cause), ("said", said), ("cure", cure)].into_iter();
        let parts = parts.filter(|(_, text)| !text.is_empty());
        let parts: String = parts.map(|(label, text)| format!("  - {label}: {}\n", code(text))).collect();
        format!("- **{word}**, {what}: {}\n{parts}", code(&names.join(", ")))
    });
    let out: String = lines.chain(rest(groups).map(|rest| format!("- … {rest}\n"))).collect();
    if out.is_empty() { out } else { format!("\nNot seen at work:\n\n{out}") }
}

/// Medium and high changes in the open, and the rest folded away.
pub(super) fn changes(changes: &[Change]) -> String {
    let changes = account::folded(changes);
    let group = |wanted: &dyn Fn(&Change) -> bool| changes.iter().filter(|c| wanted(c)).collect::<Vec<_>>();
    let low = group(&|c| c.direction != Direction::Unknown && !c.is_major());
    let unknown = group(&|c| c.direction == Direction::Unknown);
    let mut out = major(&changes);
    let minor_noun =
        if low.iter().all(|c| c.severity == Severity::Low) { "low change" } else { "minor change" };
    for (minor, noun) in [(low, minor_noun), (unknown, "unknown change")] {
        if !minor.is_empty() {
            let title = count(minor.len(), noun);
            out += &format!("\n<details><summary>{title}</summary>\n\n{}\n</details>\n", entries(&minor));
        }
    }
    out
}

fn entries(changes: &[&Change]) -> String {
    let mut out = String::new();
    for (index, change) in changes.iter().enumerate() {
        let entry = entry(change);
        if index > 0 && out.len() + entry.len() > GROUP_LIMIT {
            return out + &format!("- … and {} more, which the JSON output lists\n", changes.len() - index);
        }
        out += &entry;
    }
    out
}

fn entry(change: &Change) -> String {
    let place =
        if change.phases.is_empty() { String::new() } else { format!(" in {}", code(&change.place())) };
    let remark = change.remark().map(|remark| format!(" ({})", code(&remark))).unwrap_or_default();
    let Change { severity, direction, summary, .. } = change;
    let mut out = format!("- **{severity}**, {direction}{place}: {}{remark}\n", code(summary));
    if !change.words.is_empty() {
        let runs: Vec<_> = change.words.iter().take(RUNS_SHOWN).map(marked).collect();
        out +=
            &format!("  > {}{}\n", runs.join(" "), if runs.len() < change.words.len() { " …" } else { "" });
    }
    out + &list(&change.details, "  ")
}

fn marked(words: &Words) -> String {
    let text = span(&shorten(&words.abridged(), WORDS_LIMIT));
    match words.edit {
        Edit::Same => text,
        Edit::Removed => format!("<del>{text}</del>"),
        Edit::Added => format!("<ins><b>{text}</b></ins>"),
    }
}

fn list(lines: &[String], indent: &str) -> String {
    let mut out: String =
        lines.iter().take(DETAILS_SHOWN).map(|line| format!("{indent}- {}\n", code(line))).collect();
    if lines.len() > DETAILS_SHOWN {
        out += &format!("{indent}- … and {} more\n", lines.len() - DETAILS_SHOWN);
    }
    out
}

/// A server's text as one short code span.
pub fn code(text: &str) -> String {
    span(&shorten(text, LINE_LIMIT))
}

pub(super) fn span(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}
