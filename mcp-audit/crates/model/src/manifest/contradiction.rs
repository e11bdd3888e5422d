//! What no audit could have written. Such a manifest was edited or badly merged, and its verdict means nothing.

use std::collections::BTreeSet;

use super::{GapCode, Manifest, Phase, RULES, RULES_WITH_CAUSES, Status};
use crate::text::shorten;

/// The most characters of a tool's name that an error quotes.
const NAME_WIDTH: usize = 64;

/// The first way in which a manifest contradicts itself.
pub(super) fn find(manifest: &Manifest) -> Option<String> {
    in_status(manifest).or_else(|| in_coverage(manifest)).or_else(|| in_causes(manifest))
}

/// Whether an audit is said to have written it. One that names no revision of the rules was written by hand,
/// as a baseline for `watch` may be, and says nothing by what it omits.
fn is_audit(manifest: &Manifest) -> bool {
    manifest.conditions.rules > 0 && !manifest.is_watched()
}

fn in_status(manifest: &Manifest) -> Option<String> {
    let fatal = manifest.gaps.iter().find(|gap| gap.code.is_fatal()).filter(|_| !manifest.is_watched());
    let served = manifest.protocol.is_some();
    let but = match (manifest.status, manifest.gaps.first(), fatal) {
        (Status::Complete, Some(gap), _) => format!("it has the gap {}", gap.code),
        (Status::Incomplete, None, _) => "it has no gap".into(),
        (Status::Incomplete, _, Some(gap)) => format!("the gap {} fails an audit", gap.code),
        (Status::Failed, _, None) if served => "the server served, and no gap fails the audit".into(),
        (Status::Complete | Status::Incomplete, ..) if !served && is_audit(manifest) => {
            "it has no protocol, so the server never served".into()
        }
        _ => return None,
    };
    Some(format!("its status is {}, but {but}", manifest.status))
}

fn in_coverage(manifest: &Manifest) -> Option<String> {
    let listed: BTreeSet<_> = manifest.tools.iter().map(|tool| &tool.name).collect();
    let covered: BTreeSet<_> = manifest.coverage.tools.keys().collect();
    if !is_audit(manifest) && (listed.is_empty() || covered.is_empty()) {
        return None;
    }
    // Earlier rules masked a secret in a definition's name, and not in the coverage.
    let is_masked = |tool: &str| manifest.conditions.rules < RULES_WITH_CAUSES && tool.contains('{');
    if let Some(tool) = listed.difference(&covered).find(|tool| !is_masked(tool)) {
        return Some(format!("it lists the tool {}, which its coverage lacks", quoted(tool)));
    }
    // A `setup` call may name a tool that is never listed.
    let was_called = |tool: &str| manifest.phases.contains_key(&Phase::Tool(tool.into()));
    let tool = covered.difference(&listed).find(|tool| !was_called(tool))?;
    Some(format!("its coverage has the tool {}, which it neither lists nor called", quoted(tool)))
}

/// Later rules than ours may draw these lines elsewhere.
fn in_causes(manifest: &Manifest) -> Option<String> {
    if !(RULES_WITH_CAUSES..=RULES).contains(&manifest.conditions.rules) {
        return None;
    }
    let has_gap = manifest.gaps.iter().any(|gap| gap.code == GapCode::ToolsUnseen);
    match (manifest.tools_unseen(), has_gap) {
        (Some(_), false) => return Some("its coverage earns the gap tools-unseen, which it lacks".into()),
        (None, true) => return Some("it has the gap tools-unseen, which its coverage does not earn".into()),
        _ => {}
    }
    let coverage = &manifest.coverage;
    let mut explained = coverage.unseen.iter().flat_map(|group| &group.tools);
    let tool =
        explained.find(|tool| coverage.tools.get(*tool).is_none_or(|outcome| outcome.is_exercised()))?;
    Some(format!("it says why the tool {} is unseen, and its coverage has no such unseen tool", quoted(tool)))
}

fn quoted(name: &str) -> String {
    format!("{:?}", shorten(name, NAME_WIDTH))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn found(edits: &Value) -> Option<String> {
        let mut whole = json!({
            "schema": 1,
            "server": { "ecosystem": "npm", "name": "a", "version": "1" },
            "status": "complete",
            "conditions": { "rules": RULES },
            "protocol": {},
            "tools": [{ "name": "get" }],
            "coverage": { "tools": { "get": "succeeded" } },
        });
        whole.as_object_mut().unwrap().extend(edits.as_object().unwrap().clone());
        find(&serde_json::from_value(whole).unwrap())
    }

    fn gap(code: &str) -> Value {
        json!([{ "code": code, "summary": "" }])
    }

    #[test]
    fn each_contradiction_is_named() {
        let explained = json!({ "tools": { "get": "succeeded" }, "unseen": [{ "tools": ["get"] }] });
        for (edits, words) in [
            (json!({ "gaps": gap("events-lost") }), "complete, but it has the gap events-lost"),
            (json!({ "status": "incomplete" }), "incomplete, but it has no gap"),
            (json!({ "status": "incomplete", "gaps": gap("tracer-blind") }), "tracer-blind fails an audit"),
            (json!({ "status": "failed" }), "failed, but the server served"),
            (json!({ "protocol": null }), "never served"),
            (json!({ "coverage": {} }), "lists the tool \"get\""),
            (json!({ "tools": [] }), "coverage has the tool \"get\""),
            (json!({ "coverage": { "tools": { "get": "errored" } } }), "earns the gap tools-unseen"),
            (json!({ "status": "incomplete", "gaps": gap("tools-unseen") }), "does not earn"),
            (json!({ "coverage": explained }), "says why the tool \"get\" is unseen"),
        ] {
            assert!(found(&edits).is_some_and(|found| found.contains(words)), "{edits}: {:?}", found(&edits));
        }
    }

    #[test]
    fn what_a_release_wrote_is_no_contradiction() {
        let watched = json!({ "rules": 2, "phases": ["running"] });
        for edits in [
            json!({}),
            json!({ "tools": [], "phases": { "tool:get": {} } }),
            json!({ "conditions": { "rules": 2 }, "coverage": { "tools": { "get": "errored" } } }),
            json!({ "status": "failed", "gaps": gap("sandbox-failed") }),
            json!({ "status": "failed", "gaps": gap("server-exited"), "protocol": null }),
            json!({ "conditions": watched, "protocol": null, "tools": [], "coverage": {} }),
        ] {
            assert_eq!(found(&edits), None, "{edits}");
        }
    }
}
