//! What the rules make of a server, for a terminal, for Markdown and for SARIF.

use std::collections::BTreeSet;

use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{Manifest, Server, Severity};
use mcp_audit_model::text::count;

use super::{Breach, Compliance};
use crate::diff::markdown::code;
use crate::diff::sarif::{Alert, Log};
use crate::render::coverage;
use crate::render::overview::when;
use crate::render::style::{self, FAINT, Page, WARNING, clipped, paint};

/// The most lines of each kind for one server. JSON has them all.
const LINES_EACH: usize = 20;
const LINE_LIMIT: usize = 300;
const CURE: &str =
    "Stop using the server, or add an [[except]] with a reason and an expiry date to the rules.";

/// `safe` makes a text that is not ours fit to show.
type Safe<'a> = &'a dyn Fn(&str) -> String;

fn for_line(text: &str) -> String {
    clipped(text, LINE_LIMIT)
}

impl Compliance {
    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.file)
    }

    fn sentence(&self, breach: &Breach, is_broken: bool, safe: Safe) -> String {
        let Breach { says, evidence, phases, line, exception, .. } = breach;
        let mut out = format!("{}: {}", safe(&format!("{} {says}", self.place(*line))), safe(evidence));
        if !phases.is_empty() {
            out += &format!(", in {}", safe(&when(phases)));
        }
        out.extend(exception.iter().map(|it| match is_broken {
            true => format!(" (the exception on line {} ended on {})", it.line, it.expires),
            false => format!(" (until {}: {})", it.expires, safe(&it.reason)),
        }));
        out
    }

    /// Labels and sentences.
    fn lines(&self, safe: Safe) -> Vec<(&'static str, String)> {
        let stale = |line: &usize| {
            format!("the exception at {} matches nothing; remove it", safe(&self.place(*line)))
        };
        let kinds: [(_, Vec<String>); 4] = [
            ("broken", self.broken.iter().map(|it| self.sentence(it, true, safe)).collect()),
            ("undecided", self.undecided.clone()),
            ("excepted", self.excepted.iter().map(|it| self.sentence(it, false, safe)).collect()),
            ("stale", self.stale_exceptions.iter().map(stale).collect()),
        ];
        let mut lines = Vec::new();
        for (label, mut sentences) in kinds {
            if let more @ 1.. = sentences.drain(LINES_EACH.min(sentences.len())..).count() {
                sentences.push(format!("and {more} more, which the JSON output lists"));
            }
            lines.extend(sentences.into_iter().map(|sentence| (label, sentence)));
        }
        lines
    }

    /// Such as "breaks 2 rules".
    pub fn headline(&self) -> String {
        let mut rules: Vec<_> = self.broken.iter().map(|breach| (breach.line, &breach.says)).collect();
        rules.sort();
        rules.dedup();
        match rules.len() {
            0 if !self.undecided.is_empty() => "cannot be held to every rule".into(),
            0 => "breaks no rule in what was seen".into(),
            number => format!("breaks {}", count(number, "rule")),
        }
    }

    /// Whether there is nothing to say but that the rules are kept.
    pub fn is_quiet(&self) -> bool {
        self.broken.is_empty() && self.undecided.is_empty() && self.stale_exceptions.is_empty()
    }

    pub fn for_terminal(&self, server: &Server) -> String {
        let mut page = Page::default();
        page.labelled("rules", format_args!("{} {}", for_line(&server.to_string()), self.headline()));
        for (label, sentence) in self.lines(&for_line) {
            let style = match label {
                "broken" => style::of_severity(Severity::High),
                "excepted" => FAINT,
                _ => WARNING,
            };
            page.line(2, format_args!("{} {sentence}", paint(style, format_args!("{label:<9}"))));
        }
        page.0
    }

    /// With how much was seen, for where no summary of the audit stands beside it.
    pub fn for_markdown_with_coverage(&self, manifest: &Manifest) -> String {
        let gaps = BTreeSet::from_iter(manifest.earned_gaps().iter().map(|gap| gap.code));
        let gaps = String::from_iter(gaps.iter().map(|gap| format!(" It has the gap `{gap}`.")));
        format!(
            "{}\nCoverage: {}.{gaps}\n",
            self.for_markdown(&manifest.server),
            coverage::sentence(manifest)
        )
    }

    pub fn for_markdown(&self, server: &Server) -> String {
        let lines =
            self.lines(&code).into_iter().map(|(label, sentence)| format!("- **{label}**: {sentence}\n"));
        let lines: String = lines.collect();
        let gap = if lines.is_empty() { "" } else { "\n" };
        format!("{} **{}**.\n{gap}{lines}", code(&server.to_string()), self.headline())
    }

    /// Each result points at its rule. What is excepted gets none.
    pub fn add_to(&self, log: &mut Log, server: &Server) {
        let broken = self.broken.iter().map(|breach| {
            let alert = Alert {
                rule: format!("rule/{}", breach.rule),
                title: format!("An MCP server breaks the team's rule on {}", breach.rule),
                help: CURE,
                severity: Severity::High,
                message: self.sentence(breach, true, &for_line),
                identity: breach.subject.clone(),
            };
            (breach.line, alert)
        });
        let undecided = self.undecided.iter().map(|reason| {
            let title = "An MCP server cannot be held to the team's rules";
            (
                1,
                Alert {
                    help: "Mend the cause that the message names.",
                    ..Alert::new("rule/undecided", title, reason, reason)
                },
            )
        });
        let stale = self.stale_exceptions.iter().map(|line| {
            let alert = Alert::new(
                "stale/exception",
                "An exception matches nothing",
                "this exception matches nothing",
                "",
            );
            (*line, Alert { severity: Severity::Low, help: "Remove it.", ..alert })
        });
        log.add(server, &self.file, broken.chain(undecided).chain(stale));
    }
}

/// What is said of an acceptance that matches nothing. The text is not yet safe to show.
pub fn stale_acceptance(acceptance: &Acceptance) -> String {
    let Acceptance { code, phase, subject, .. } = acceptance;
    let phase = phase.as_ref().map(|phase| format!(" in {phase}")).unwrap_or_default();
    format!(
        "the acceptance of {code} for {subject:?}{phase} matches nothing in this audit; remove it from the list"
    )
}

/// The same, as a result that points at the server's line in the list.
pub fn add_stale_acceptances(log: &mut Log, server: &Server, list: &str, line: usize, stale: &[Acceptance]) {
    let alerts = stale.iter().map(|acceptance| {
        let message = for_line(&stale_acceptance(acceptance));
        let alert = Alert::new("stale/acceptance", "An acceptance matches nothing", &message, &message);
        (line, Alert { severity: Severity::Low, help: "Remove it.", ..alert })
    });
    log.add(server, list, alerts);
}
