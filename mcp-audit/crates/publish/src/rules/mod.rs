//! Holds a manifest to a team's rules, and finds the acceptances and exceptions that no longer match anything.

mod breaches;
pub mod output;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::civil::Date;
use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{Flaw, GapCode, Manifest, Phase, Status};
use mcp_audit_targets::target::Target;
use mcp_audit_targets::target::rules::{Exception, Rules, finding_code};
use serde::Serialize;

use crate::render::flaw;
use crate::render::probing::Probing;

pub use breaches::{Breach, Excuse};

/// What the rules make of one server. Its text is the server's, unescaped.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Compliance {
    /// The rules file.
    pub file: String,
    pub broken: Vec<Breach>,
    /// What would be broken, but for an exception.
    pub excepted: Vec<Breach>,
    /// Why the manifest cannot show that some rule is kept.
    pub undecided: Vec<String>,
    /// The lines of this server's exceptions that match nothing.
    pub stale_exceptions: Vec<usize>,
}

impl Compliance {
    /// `target` is how the server was named, if that is known.
    pub fn of(
        manifest: &Manifest,
        target: Option<&Target>,
        accepted: &[Acceptance],
        rules: &Rules,
        today: Date,
    ) -> Self {
        let exceptions = rules.exceptions_for(&manifest.server);
        let mut unused: BTreeSet<_> = (0..exceptions.len()).collect();
        let (mut broken, mut excepted) = (Vec::new(), Vec::new());
        for mut breach in breaches::find(manifest, target, rules) {
            let matching = exceptions.iter().enumerate().filter(|(_, it)| covers(it, &breach));
            let matching = matching.inspect(|(index, _)| _ = unused.remove(index));
            let latest = matching.map(|(_, exception)| exception).max_by_key(|exception| exception.expires);
            breach.exception =
                latest.map(|it| Excuse { line: it.line, reason: it.reason.clone(), expires: it.expires });
            let holds = latest.is_some_and(|exception| exception.expires >= today);
            if holds { &mut excepted } else { &mut broken }.push(breach);
        }
        let undecided = breaches::undecided(manifest, target, accepted, rules);
        let stale = unused.into_iter().filter(|_| undecided.is_empty() && had_its_chance(manifest));
        Self {
            file: rules.path.to_string_lossy().into_owned(),
            stale_exceptions: stale.map(|index| exceptions[index].line).collect(),
            broken,
            excepted,
            undecided,
        }
    }
}

fn covers(exception: &Exception, breach: &Breach) -> bool {
    exception.rule == breach.rule && exception.subject.as_ref().is_none_or(|it| *it == breach.subject)
}

/// An audit that failed, lost events or left tools out says nothing by what it lacks.
fn had_its_chance(manifest: &Manifest) -> bool {
    manifest.status != Status::Failed
        && !manifest.conditions.leaves_tools_out()
        && !manifest.is_watched()
        && manifest.gaps.iter().all(|gap| gap.code != GapCode::EventsLost)
}

/// Whether the audit would have shown what is accepted, if it still happened.
fn would_show(manifest: &Manifest, acceptance: &Acceptance) -> bool {
    let is_unseen = matches!(&acceptance.phase, Some(Phase::Tool(tool))
        if manifest.coverage.tools.get(tool).is_some_and(|outcome| !outcome.is_exercised()));
    let is_withheld = |code| Flaw::of(code).is_some() && flaw::is_withheld(manifest);
    let is_hidden = |code| !Probing::of(manifest).seeks(code) || is_withheld(code);
    !is_unseen && !finding_code(&acceptance.code).is_ok_and(is_hidden)
}

/// The acceptances that match no finding and no gap. Each would silently excuse one that came back.
pub fn stale_acceptances(manifest: &Manifest, accepted: &[Acceptance]) -> Vec<Acceptance> {
    if accepted.is_empty() || !had_its_chance(manifest) {
        return Vec::new();
    }
    let gaps = manifest.earned_gaps();
    let findings = manifest.findings.iter().map(|it| (it.code.to_string(), Some(&it.phase), &it.subject));
    let gaps = gaps.iter().map(|it| (it.code.to_string(), it.phase.as_ref(), &it.subject));
    let present: BTreeSet<_> = findings.chain(gaps).collect();
    let is_stale = |it: &&Acceptance| !present.contains(&(it.code.clone(), it.phase.as_ref(), &it.subject));
    accepted.iter().filter(is_stale).filter(|it| would_show(manifest, it)).cloned().collect()
}
