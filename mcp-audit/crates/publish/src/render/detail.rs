//! A whole manifest, phase by phase.

use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{Facts, Manifest, Step};

use super::facts::{self, joined};
use super::style::{FAINT, Page, clipped, paint, plain};
use super::{acceptance, coverage, flaw, overview, shortfalls, summary};

const DESCRIPTION_WIDTH: usize = 200;

/// Everything in a manifest. `evidence` gives the raw lines behind a step of a finding's chain.
pub fn detail(
    manifest: &Manifest,
    accepted: &[Acceptance],
    evidence: &dyn Fn(&Step) -> Vec<String>,
) -> String {
    let mut page = Page::default();
    summary::headline(&mut page, manifest, accepted);
    shortfalls::whole(&mut page, &coverage::shortfalls(manifest));
    conditions(&mut page, manifest);
    phases(&mut page, manifest);
    findings(&mut page, manifest, accepted, evidence);
    let gaps = manifest.earned_gaps();
    if !gaps.is_empty() {
        page.heading("Gaps");
        gaps.iter().for_each(|gap| summary::gap(&mut page, gap, accepted, usize::MAX));
    }
    let entries = acceptance::entries(manifest, accepted);
    if !entries.is_empty() {
        page.heading("To accept one, paste it under the server in mcp-audit.toml and give your reason");
        page.line(0, format_args!("\n{}", entries.join("\n\n")));
    }
    page.0
}

/// Only the findings, each with its chain.
pub fn findings_of(manifest: &Manifest, evidence: &dyn Fn(&Step) -> Vec<String>) -> String {
    let mut page = Page::default();
    findings(&mut page, manifest, &[], evidence);
    page.0
}

fn conditions(page: &mut Page, manifest: &Manifest) {
    for (label, value) in facts::conditions(manifest) {
        page.labelled(label, plain(value));
    }
}

fn phases(page: &mut Page, manifest: &Manifest) {
    let (nothing, powers) = (Facts::default(), manifest.seen_powers());
    for (ref phase, tool, outcome) in overview::phases_with_tools(manifest) {
        page.heading(joined([plain(phase)].into_iter().chain(outcome.map(|it| coverage::word(it).into()))));
        if let Some(tool) = tool.filter(|tool| !tool.description.is_empty()) {
            page.labelled("says", paint(FAINT, clipped(tool.description.trim(), DESCRIPTION_WIDTH)));
        }
        if let Some(powers) = tool.and_then(|tool| powers.get(&tool.name)) {
            page.labelled("powers", joined(powers.iter().map(ToString::to_string)));
        }
        let lines = facts::lines(manifest.phases.get(phase).unwrap_or(&nothing));
        if lines.is_empty() {
            let unseen = outcome.is_some_and(|outcome| !outcome.is_exercised());
            page.labelled(
                "",
                if unseen { "it did not work, so what it does is unknown" } else { "no effects seen" },
            );
        }
        for line in lines {
            let remarks = paint(FAINT, format_args!("  ({})", plain(&line.remarks)));
            let remarks = if line.remarks.is_empty() { "" } else { &remarks };
            page.labelled(&line.label, format_args!("{}{remarks}", plain(&line.text)));
            line.details.iter().for_each(|detail| page.line(14, paint(FAINT, plain(detail))));
        }
    }
}

fn findings(
    page: &mut Page,
    manifest: &Manifest,
    accepted: &[Acceptance],
    evidence: &dyn Fn(&Step) -> Vec<String>,
) {
    if !manifest.findings.is_empty() {
        page.heading("Findings");
    }
    for group in overview::repeated(&manifest.findings, accepted) {
        summary::finding(page, &group, usize::MAX);
        for (index, step) in group.first.chain.iter().enumerate() {
            let phase = paint(FAINT, format_args!("{}:", plain(&step.phase)));
            page.line(12, format_args!("{}. {phase} {}", index + 1, plain(&step.summary)));
            evidence(step).iter().for_each(|line| page.line(15, paint(FAINT, plain(line))));
        }
        for (label, text) in flaw::lines(manifest, group.first) {
            page.line(12, format_args!("{} {}", paint(FAINT, format_args!("{label:<6}")), plain(text)));
        }
        let others = joined(group.phases.iter().filter(|phase| ***phase != group.first.phase).map(plain));
        if !others.is_empty() {
            page.line(12, paint(FAINT, format_args!("and likewise in {others}")));
        }
    }
}
