//! The summary that a person reads in five seconds.

use std::collections::BTreeSet;

use mcp_audit_model::acceptance::{Acceptance, acceptance_of_gap};
use mcp_audit_model::manifest::{Gap, Manifest, Severity, Status};
use mcp_audit_model::text::count;

use super::coverage::{self, is_whole};
use super::facts::joined;
use super::overview::{self, Reached, Repeated, Verb, Verdict};
use super::shortfalls;
use super::style::{self, FAINT, Page, STRONG, WARNING, clipped, paint, plain};

/// The most lines that one verb, one finding code or one gap code gets.
const LINES_EACH: usize = 4;
const STDERR_LINES: usize = 8;
const NAME_WIDTH: usize = 64;
const SENTENCE_WIDTH: usize = 240;
/// What a summary always answers: the verbs that answer it, and how it is said that none applies.
const QUESTIONS: [(&[Verb], &str, &str); 3] = [
    (&[Verb::Contacts, Verb::Resolves, Verb::Listens], "contacts", ""),
    (&[Verb::Reads, Verb::Writes, Verb::Tries], "touches", " outside its package"),
    (&[Verb::Runs], "runs", ""),
];

pub fn summary(manifest: &Manifest, accepted: &[Acceptance]) -> String {
    let mut page = Page::default();
    headline(&mut page, manifest, accepted);
    shortfalls::abridged(&mut page, &coverage::shortfalls(manifest));
    if manifest.conditions.quick && manifest.status != Status::Failed {
        page.labelled(
            "unseen",
            "later dates, other clients, repeated calls, ciphers and second stages: audit it without --quick",
        );
    }
    if !manifest.conditions.is_remote() {
        reach(&mut page, manifest);
    }
    for (index, (power, tools)) in super::powers::by_power(manifest).iter().enumerate() {
        let tools = paint(FAINT, clipped(overview::when(tools), NAME_WIDTH));
        page.labelled(if index == 0 { "powers" } else { "" }, format_args!("{power:<13}  {tools}"));
    }
    findings(&mut page, manifest, accepted);
    let gaps = Vec::from_iter(manifest.earned_gaps());
    each_kind(&mut page, gaps, |gap| gap.code.to_string(), |page, it| gap(page, it, accepted, STDERR_LINES));
    if manifest.status != Status::Failed && !super::acceptance::entries(manifest, accepted).is_empty() {
        let hint = "`mcp-audit show MANIFEST` explains each, and prints the entry that accepts it";
        page.line(2, paint(FAINT, hint));
    }
    page.0
}

/// One line for each server of a run, worst last, where the eye comes to rest.
pub fn table(manifests: &[Manifest]) -> String {
    let mut manifests: Vec<_> = manifests.iter().map(|it| (Verdict::of(it, &[]), it)).collect();
    manifests.sort_by_key(|(verdict, _)| *verdict);
    let rows: Vec<[String; 3]> = manifests
        .iter()
        .map(|(verdict, it)| {
            [verdict.phrase_for(it), clipped(&it.server, NAME_WIDTH), overview::coverage(it)]
        })
        .collect();
    let [first, second, third] = [0, 1, 2].map(|column| style::width(rows.iter().map(|row| &row[column])));
    let mut page = Page::default();
    for ((verdict, manifest), [phrase, name, coverage]) in manifests.iter().zip(&rows) {
        let phrase = paint(style::of_verdict(*verdict), format_args!("{phrase:<first$}"));
        page.line(
            0,
            format!("{phrase}  {name:<second$}  {coverage:<third$}  {}", tally(manifest)).trim_end(),
        );
    }
    page.0
}

/// Such as "2 hosts, 1 program, startup-network".
fn tally(manifest: &Manifest) -> String {
    let reach = overview::reach(manifest);
    let numbers =
        [(Verb::Contacts, "host"), (Verb::Runs, "program")].into_iter().filter_map(|(verb, noun)| {
            let number = reach.iter().filter(|thing| thing.verb == verb).count();
            (number > 0).then(|| count(number, noun))
        });
    let severity = manifest.worst().max(Some(Severity::Low));
    let worst = manifest.findings.iter().filter(|it| Some(it.severity) == severity);
    let codes: BTreeSet<String> = worst
        .map(|it| it.code.to_string())
        .chain(manifest.earned_gaps().iter().map(|it| it.code.to_string()))
        .collect();
    joined(numbers.chain(codes.into_iter().take(LINES_EACH)))
}

pub(super) fn headline(page: &mut Page, manifest: &Manifest, accepted: &[Acceptance]) {
    let verdict = Verdict::of(manifest, accepted);
    let phrase = paint(style::of_verdict(verdict), verdict.phrase_for(manifest));
    let name = paint(STRONG, clipped(&manifest.server, SENTENCE_WIDTH));
    page.line(0, format_args!("{name}  {phrase} · {}", overview::coverage(manifest)));
}

fn reach(page: &mut Page, manifest: &Manifest) {
    let reach = overview::reach(manifest);
    let of = |verb| reach.iter().filter(move |thing| thing.verb == verb);
    let names: Vec<String> =
        Verb::ALL.into_iter().flat_map(|verb| of(verb).take(LINES_EACH)).map(name).collect();
    let width = style::width(&names);
    let saw_all = manifest.status == Status::Complete && is_whole(manifest);
    let nothing = if saw_all { "nothing" } else { "nothing that we saw" };
    for (verbs, label, remark) in QUESTIONS {
        // A server that never served had no chance to do anything.
        if manifest.status != Status::Failed && !reach.iter().any(|thing| verbs.contains(&thing.verb)) {
            page.labelled(label, paint(FAINT, format_args!("{nothing}{remark}")));
        }
        for verb in verbs {
            things(page, &of(*verb).collect::<Vec<_>>(), width);
        }
    }
}

fn things(page: &mut Page, things: &[&Reached], width: usize) {
    for (index, thing) in things.iter().take(LINES_EACH).enumerate() {
        let label = if index == 0 { thing.verb.word() } else { "" };
        let when = paint(FAINT, clipped(overview::when(thing.phases.iter().copied()), NAME_WIDTH));
        page.labelled(label, format_args!("{:<width$}  {when}", name(thing)));
    }
    if let more @ 1.. = things.len().saturating_sub(LINES_EACH) {
        page.labelled("", paint(FAINT, format_args!("and {more} more")));
    }
}

fn name(thing: &Reached) -> String {
    clipped(&thing.name, NAME_WIDTH)
}

fn findings(page: &mut Page, manifest: &Manifest, accepted: &[Acceptance]) {
    let groups = overview::repeated(&manifest.findings, accepted);
    let kind = |group: &Repeated| match group.accepted {
        Some(_) => format!("accepted {}", group.first.code),
        None => format!("{} {}", group.first.severity, group.first.code),
    };
    each_kind(page, groups, kind, |page, group| finding(page, group, SENTENCE_WIDTH));
}

/// Prints the first few items of each run of one kind, and the number of the rest.
fn each_kind<T>(page: &mut Page, items: Vec<T>, kind: impl Fn(&T) -> String, print: impl Fn(&mut Page, &T)) {
    for run in items.chunk_by(|a, b| kind(a) == kind(b)) {
        run.iter().take(LINES_EACH).for_each(|item| print(page, item));
        if let more @ 1.. = run.len().saturating_sub(LINES_EACH) {
            page.labelled("", paint(FAINT, format_args!("and {more} more {}", kind(&run[0]))));
        }
    }
}

pub(super) fn finding(page: &mut Page, group: &Repeated, width: usize) {
    let Repeated { first, phases, accepted } = group;
    let label = match accepted {
        Some(_) => paint(FAINT, "accepted "),
        None => paint(style::of_severity(first.severity), format_args!("{:<9}", first.severity)),
    };
    let when = clipped(overview::when(phases.iter().copied()), width);
    let trailer = paint(FAINT, format_args!("[{}; {when}]", first.code));
    page.line(2, format_args!("{label} {}  {trailer}", clipped(&first.summary, width)));
    if let Some(entry) = accepted {
        page.labelled("", paint(FAINT, format_args!("was {}: {}", first.severity, plain(&entry.reason))));
    }
}

pub(super) fn gap(page: &mut Page, gap: &Gap, accepted: &[Acceptance], stderr_lines: usize) {
    let acceptance = acceptance_of_gap(gap, accepted);
    let label = if acceptance.is_some() { paint(FAINT, "accepted ") } else { paint(WARNING, "gap      ") };
    let when =
        gap.phase.as_ref().map(|phase| format!("; {}", clipped(phase, NAME_WIDTH))).unwrap_or_default();
    let trailer = paint(FAINT, format_args!("[{}{when}]", gap.code));
    // The sentence ends in its cure, so it is never cut.
    let sentence = plain(gap.summary.split_whitespace().collect::<Vec<_>>().join(" "));
    page.line(2, format_args!("{label} {sentence}  {trailer}"));
    if let Some(entry) = acceptance {
        page.labelled("", paint(FAINT, format_args!("was a gap: {}", plain(&entry.reason))));
    }
    for line in &gap.stderr[gap.stderr.len().saturating_sub(stderr_lines)..] {
        page.labelled("", format_args!("{} {}", paint(FAINT, "|"), clipped(line, SENTENCE_WIDTH)));
    }
}
