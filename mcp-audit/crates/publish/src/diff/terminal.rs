//! A comparison for the terminal.

use anstyle::AnsiColor;
use mcp_audit_model::manifest::Severity;
use mcp_audit_model::text::{count, printable, shorten};

use super::{Change, Diff, Direction, Edit, Words};
use crate::render::shortfalls;
use crate::render::style::{FAINT, Page, STRONG, of_severity};

/// The most characters of one summary, detail or caveat.
pub(super) const LINE_LIMIT: usize = 300;
/// The most characters of one run of changed words.
pub(super) const WORDS_LIMIT: usize = 2000;
/// The most details of a change, and the most moved dependencies, that an abridged comparison lists.
pub(super) const DETAILS_SHOWN: usize = 8;
/// The most low changes, and the most unknown ones, that an abridged comparison lists.
const MINOR_SHOWN: usize = 20;

const INDENT: &str = "                   ";

/// How much of what is minor to list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Abridged,
    Full,
}

impl Length {
    fn limit(self, abridged: usize) -> usize {
        if self == Self::Full { usize::MAX } else { abridged }
    }
}

pub fn render(diff: &Diff, length: Length) -> String {
    let title = diff.title(str::to_owned);
    let mut page = Page(format!("{STRONG}{}{STRONG:#}\n", plain(&title)));
    match length {
        Length::Abridged => shortfalls::abridged(&mut page, &diff.new.shortfalls),
        Length::Full => shortfalls::whole(&mut page, &diff.new.shortfalls),
    }
    let mut out = page.0;
    out += &changes(&diff.changes, length);
    if !diff.dependencies.is_empty() {
        let moved: Vec<_> = diff.dependencies.iter().map(ToString::to_string).collect();
        out += "  Dependencies that moved under the same version:\n";
        out += &list(&moved, "    ", length);
    }
    if !diff.caveats.is_empty() {
        out += "  Unknown, because:\n";
        out += &list(&diff.caveats, "    ", length);
    }
    out + &format!("{STRONG}{}{STRONG:#} {FAINT}({}){FAINT:#}\n", diff.headline(), diff.coverage())
}

/// Every medium and high change, and the first of the rest.
pub fn changes(changes: &[Change], length: Length) -> String {
    let (unknown, known): (Vec<_>, Vec<_>) = changes.iter().partition(|c| c.direction == Direction::Unknown);
    let (major, low): (Vec<_>, Vec<_>) = known.into_iter().partition(|c| c.is_major());
    let minor_noun =
        if low.iter().all(|c| c.severity == Severity::Low) { "more low change" } else { "more minor change" };
    let mut out: String = major.into_iter().map(|change| entry(change, length)).collect();
    for (minor, noun) in [(low, minor_noun), (unknown, "more unknown change")] {
        let shown = minor.len().min(length.limit(MINOR_SHOWN));
        out.extend(minor[..shown].iter().map(|change| entry(change, length)));
        if shown < minor.len() {
            out +=
                &format!("  {FAINT}… and {} (--all lists them){FAINT:#}\n", count(minor.len() - shown, noun));
        }
    }
    out
}

fn entry(change: &Change, length: Length) -> String {
    let settled = change.direction != Direction::Unknown && change.accepted.is_none();
    let style = if settled { of_severity(change.severity) } else { FAINT };
    let (severity, direction) = (change.severity, change.direction.to_string());
    let place = if change.phases.is_empty() { "package".into() } else { plain(&change.place()) };
    let summary = printable(&shorten(&change.summary, length.limit(LINE_LIMIT))).into_owned();
    let remark =
        change.remark().map(|remark| format!(" {FAINT}({}){FAINT:#}", plain(&remark))).unwrap_or_default();
    let mut out = format!(
        "  {style}{severity:<7} {direction:<8}{style:#} {STRONG}{place}{STRONG:#}  {summary}{remark}\n"
    );
    if !change.words.is_empty() {
        let runs: Vec<_> = change.words.iter().map(|words| marked(words, length)).collect();
        out += &format!("{INDENT}{}\n", runs.join(" "));
    }
    out + &list(&change.details, INDENT, length)
}

/// Marked as `git diff --word-diff` does, so that it reads without colour too.
fn marked(words: &Words, length: Length) -> String {
    let text = if length == Length::Full { words.text.clone() } else { words.abridged() };
    let text = printable(&shorten(&text, length.limit(WORDS_LIMIT))).into_owned();
    let (red, green) = (AnsiColor::Red.on_default(), AnsiColor::Green.on_default());
    match words.edit {
        Edit::Same => text,
        Edit::Removed => format!("{red}[-{text}-]{red:#}"),
        Edit::Added => format!("{green}{{+{text}+}}{green:#}"),
    }
}

fn list(lines: &[String], indent: &str, length: Length) -> String {
    let shown = lines.len().min(length.limit(DETAILS_SHOWN));
    let mut out: String = lines[..shown].iter().map(|line| format!("{indent}{}\n", plain(line))).collect();
    if shown < lines.len() {
        out += &format!("{indent}{FAINT}… and {} more{FAINT:#}\n", lines.len() - shown);
    }
    out
}

/// A server's text as one short, safe line.
pub(super) fn plain(text: &str) -> String {
    printable(&shorten(text, LINE_LIMIT)).into_owned()
}
