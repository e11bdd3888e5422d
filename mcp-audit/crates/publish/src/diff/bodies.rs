//! Changes to what prompts and `ui://` pages hold.

use std::collections::BTreeSet;

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Body, Manifest, Phase, Severity, Status};

use super::{Change, Direction, Kind, normal, word_diff};

pub(super) fn changes(old: &Manifest, new: &Manifest) -> Vec<Change> {
    let mut changes = Vec::new();
    for (phase, body) in &new.bodies {
        let (kind, name) = match phase {
            Phase::Prompt(name) => (Kind::Prompt, name),
            Phase::Resource(name) => (Kind::Resource, name),
            _ => continue,
        };
        let found = match old.bodies.get(phase) {
            Some(earlier) if earlier.digests.is_empty() != body.digests.is_empty() => {
                let change = Change::new(Direction::Changed, kind, Severity::Medium, name, "what it holds");
                vec![change.unknown("only one of the audits could fetch it".into())]
            }
            Some(earlier) if kind == Kind::Prompt => Vec::from_iter(rewritten(name, earlier, body)),
            Some(earlier) => page(name, earlier, body),
            // A page may be renamed in each release, so a new one is held against all the old ones.
            None if kind == Kind::Resource && would_have_pinned(old, new, phase) => {
                let changes = page(name, &pages(old), body).into_iter();
                changes.filter(|change| change.direction != Direction::Lost).collect()
            }
            None => Vec::new(),
        };
        changes.extend(found.into_iter().map(|change| Change { phases: vec![phase.clone()], ..change }));
    }
    changes
}

/// Says so if one side fetched prompts or pages without pinning them, as earlier releases of ours did.
pub(super) fn caveat(old: &Manifest, new: &Manifest) -> Option<String> {
    let lacks = |one: &Manifest, other: &Manifest| {
        other.bodies.keys().any(|phase| one.phases.contains_key(phase) && !one.bodies.contains_key(phase))
    };
    (lacks(old, new) || lacks(new, old))
        .then(|| "one manifest does not record what prompts and pages hold, so they were not compared".into())
}

/// Whether `old` lacks a page because the server did.
fn would_have_pinned(old: &Manifest, new: &Manifest, phase: &Phase) -> bool {
    let (conditions, never_read) = (&old.conditions, !old.phases.contains_key(phase));
    let made_reads = conditions.phases.iter().any(|ran| ran == "calls") && !conditions.named_tools;
    let pins = !old.bodies.is_empty() || conditions.rules == new.conditions.rules;
    never_read && made_reads && pins && old.status != Status::Failed
}

/// All of a manifest's pages as one.
fn pages(manifest: &Manifest) -> Body {
    let mut all = Body::default();
    for (_, body) in manifest.bodies.iter().filter(|(phase, _)| matches!(phase, Phase::Resource(_))) {
        all.digests.extend(body.digests.iter().cloned());
        all.csp.extend(body.csp.iter().cloned());
        all.permissions.extend(body.permissions.iter().cloned());
    }
    all
}

fn rewritten(name: &str, old: &Body, new: &Body) -> Option<Change> {
    if old.digests == new.digests {
        return None;
    }
    let change = |severity, summary| Change::new(Direction::Changed, Kind::Prompt, severity, name, summary);
    let words = |body: &Body| -> BTreeSet<_> {
        let spaced = |text| Vec::from_iter(normal::prose(text).split_ascii_whitespace()).join(" ");
        body.texts.iter().map(|text| spaced(text)).collect()
    };
    // A text that was cut short may have changed beyond the cut.
    let is_whole =
        |body: &Body| body.digests == body.texts.iter().map(|text| sha256(text.as_bytes())).collect();
    if is_whole(old) && is_whole(new) && words(new).is_subset(&words(old)) {
        return Some(change(Severity::Low, "the prompt's text, with no new words"));
    }
    let only =
        |one: &Body, other: &Body| Vec::from_iter(one.texts.difference(&other.texts).cloned()).join("\n");
    let words = word_diff::between(&only(old, new), &only(new, old));
    Some(Change { words, ..change(Severity::Medium, "the prompt's text") })
}

/// A page's code runs in the client, where no audit sees it, so any new code is a change to be read.
fn page(name: &str, old: &Body, new: &Body) -> Vec<Change> {
    let change =
        |direction, severity, summary: &str| Change::new(direction, Kind::Resource, severity, name, summary);
    let mut changes = Vec::new();
    if !new.digests.is_subset(&old.digests) {
        let direction = if old.digests.is_empty() { Direction::Gained } else { Direction::Changed };
        changes.push(change(direction, Severity::Medium, "the page's content"));
    }
    let grants = |body: &Body| -> BTreeSet<_> {
        let origins = body.csp.iter().map(|origin| format!("the page's policy allows {origin}"));
        origins
            .chain(body.permissions.iter().map(|it| format!("the page asks for the permission {it}")))
            .collect()
    };
    let (before, after) = (grants(old), grants(new));
    changes.extend(after.difference(&before).map(|it| change(Direction::Gained, Severity::Medium, it)));
    changes.extend(before.difference(&after).map(|it| change(Direction::Lost, Severity::Low, it)));
    changes
}
