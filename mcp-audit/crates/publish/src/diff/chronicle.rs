//! A timeline for the terminal and for Markdown.

use mcp_audit_model::manifest::Severity;
use mcp_audit_model::text::{count, shorten};

use super::terminal::{self, Length, plain};
use super::timeline::{First, Release, Timeline};
use super::{Direction, Kind, change, markdown};
use crate::render::style::{self, FAINT, STRONG, paint};

/// The most characters of a summary in the list of first appearances.
const SUMMARY_LIMIT: usize = 120;

pub fn for_terminal(timeline: &Timeline, length: Length) -> String {
    let width = style::width(timeline.releases.iter().map(|release| &release.server.version));
    let mut out = String::new();
    for release in &timeline.releases {
        let version = paint(STRONG, format!("{:width$}", plain(&release.server.version)));
        out += &format!("{version}  {}\n", plain(&headline(release)));
        match (&release.diff, length) {
            (Some(diff), Length::Full) => out += &terminal::changes(&diff.changes, length),
            _ => out
                .extend(definitions(release).iter().map(|line| format!("  {}\n", paint(FAINT, plain(line))))),
        }
    }
    out += &format!("\n{}\n", paint(STRONG, "First appearances"));
    for first in notable(timeline) {
        let severity = paint(style::of_severity(first.severity), format!("{:6}", first.severity));
        let (version, summary) = (plain(&first.version), plain(&shorten(&first.summary, SUMMARY_LIMIT)));
        let context = paint(FAINT, plain(&format!("({})", context(first, timeline))));
        out += &format!("  {version:width$}  {severity}  {summary} {context}\n");
    }
    if notable(timeline).next().is_none() {
        out += "  No release was seen to contact a host, run a program or touch a sensitive path.\n";
    }
    out
}

pub fn for_markdown(timeline: &Timeline) -> String {
    let mut out = String::from("## First appearances\n\n");
    for first in notable(timeline) {
        let [version, summary, context] =
            [&first.version, &first.summary, &context(first, timeline)].map(|text| markdown::code(text));
        out += &format!("- {version}, **{}**: {summary} ({context})\n", first.severity);
    }
    out += "\n## Releases\n";
    for release in &timeline.releases {
        out += &format!(
            "\n### {}\n\n{}\n",
            markdown::code(&release.server.version),
            markdown::code(&headline(release))
        );
        out.extend(release.diff.iter().map(|diff| markdown::changes(&diff.changes)));
    }
    out
}

/// New tools are many, and each release's own entry names them.
fn notable(timeline: &Timeline) -> impl Iterator<Item = &First> {
    timeline.firsts.iter().filter(|first| first.kind != Kind::Tool)
}

fn headline(release: &Release) -> String {
    match (&release.failure, &release.diff) {
        (Some(failure), _) => format!("unknown: the audit failed: {failure}"),
        (None, Some(diff)) => diff.headline(),
        (None, None) => "the first release audited".into(),
    }
}

/// A line each for the tools that a release added and dropped, and the descriptions that it changed.
fn definitions(release: &Release) -> Vec<String> {
    let groups = [
        (Kind::Tool, Direction::Gained, "new tools"),
        (Kind::Tool, Direction::Lost, "dropped tools"),
        (Kind::Description, Direction::Changed, "changed descriptions"),
    ];
    let lines = groups.into_iter().filter_map(|(kind, direction, label)| {
        let changes = release.diff.iter().flat_map(|diff| &diff.changes);
        let wanted = changes.filter(|c| (c.kind, c.direction) == (kind, direction));
        let wanted = wanted.filter(|c| kind == Kind::Tool || c.severity >= Severity::Medium);
        let mut names: Vec<_> = wanted.map(|change| change.subject.as_str()).collect();
        names.dedup();
        (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")))
    });
    lines.collect()
}

/// Where it happens, how sure its date is, and whether it is still there.
fn context(first: &First, timeline: &Timeline) -> String {
    let mut parts = vec![change::place(&first.phases)];
    match (&first.absent_in, first.unknown_in.as_slice()) {
        (None, _) => parts.push("perhaps earlier".into()),
        (Some(absent), []) => parts.push(format!("not in {absent}")),
        (Some(absent), between) => {
            parts
                .push(format!("not in {absent}; unknown in the {} between", count(between.len(), "release")));
        }
    }
    if timeline.releases.last().is_some_and(|last| last.server.version != first.last_seen) {
        parts.push(format!("last seen in {}", first.last_seen));
    }
    parts.join("; ")
}
