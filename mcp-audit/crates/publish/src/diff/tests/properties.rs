//! What holds for any two manifests.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::diff::{Direction, Edit, word_diff};

const PHASES: &[&str] =
    &["install", "startup", "idle", "background", "tool:send", "tool:list", "tool:x", "running"];
const WORDS: &[&str] =
    &["a.test", "b.test", "x-1.2.3", "x-1.2.4", "$PACKAGE/node_modules/a", "{arg:to}", "é\x1b`", ""];

fn fact() -> impl Strategy<Value = (&'static str, Value)> {
    (0..7, select(WORDS), select(WORDS), select(&["check", "read", "write"][..])).prop_map(
        |(kind, a, b, access)| {
            let destinations = [json!({ "field": "body.to", "kind": "url", "value": b })];
            match kind {
                0 => ("network", json!({ "host": a, "port": 443, "by": b })),
                1 => ("lookups", json!({ "host": a })),
                2 => ("files", json!({ "path": a, "access": access })),
                3 => ("files", json!({ "path": a, "access": access, "sensitive": "credentials" })),
                4 => ("programs", json!({ "program": a, "args": [b] })),
                5 => ("flows", json!({ "canary": a, "channel": "request", "to": b })),
                _ => (
                    "requests",
                    json!({ "method": "GET", "host": a, "body": [access], "destinations": destinations }),
                ),
            }
        },
    )
}

fn any_manifest() -> impl Strategy<Value = Manifest> {
    let circumstances = select(vec![
        json!({}),
        json!({}),
        json!({ "conditions": { "rules": 2 } }),
        json!({ "conditions": { "env": ["KEY"] } }),
        json!({ "coverage": { "tools": { "send": "errored" } } }),
        json!({ "status": "failed" }),
        json!({ "status": "incomplete", "gaps": [{ "code": "events-lost", "phase": "idle", "summary": "" }] }),
        json!({ "install_scripts": [{ "package": "a", "hook": "install", "command": "x" }] }),
        json!({ "findings": [{ "code": "remote-shell", "severity": "high", "phase": "idle", "summary": "" }] }),
    ]);
    let facts = prop::collection::vec((select(PHASES), fact()), 0..12);
    let tools = prop::collection::vec((select(&["list", "send", "x"][..]), select(WORDS)), 0..4);
    (select(&["1", "2"][..]), circumstances, facts, tools).prop_map(|(version, mut patch, facts, tools)| {
        let tool =
            |(name, text)| json!({ "name": name, "description": text, "inputSchema": { "title": text } });
        patch["tools"] = tools.into_iter().map(tool).collect();
        for (phase, (kind, fact)) in facts {
            let list = &mut patch["phases"][phase][kind];
            *list = list.as_array().into_iter().flatten().cloned().chain([fact]).collect();
        }
        manifest(version, patch)
    })
}

/// The changes that go one way, whether known or not.
fn going(diff: &Diff, way: Direction) -> Vec<String> {
    let changes = diff.changes.iter().filter(|change| change.appears.unwrap_or(change.direction) == way);
    let mut all: Vec<_> =
        changes.map(|c| format!("{:?}", (c.kind, &c.phases, &c.summary, &c.reason))).collect();
    all.sort();
    all
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_manifest_equals_itself(manifest in any_manifest()) {
        prop_assert_eq!(compare(&manifest, &manifest).changes, []);
    }

    #[test]
    fn gained_and_lost_mirror_each_other(a in any_manifest(), b in any_manifest()) {
        let (forth, back) = (compare(&a, &b), compare(&b, &a));
        prop_assert_eq!(going(&forth, Direction::Gained), going(&back, Direction::Lost));
        prop_assert_eq!(going(&forth, Direction::Lost), going(&back, Direction::Gained));
        prop_assert_eq!(going(&forth, Direction::Changed), going(&back, Direction::Changed));
    }

    #[test]
    fn the_runs_of_words_spell_both_texts(old in "[abc ]{0,30}", new in "[abc ]{0,30}") {
        let runs = word_diff::between(&old, &new);
        for (text, skipped) in [(&old, Edit::Added), (&new, Edit::Removed)] {
            let spelt = runs.iter().filter(|run| run.edit != skipped).flat_map(|run| run.text.split(' '));
            prop_assert!(spelt.eq(text.split_whitespace()));
        }
    }
}
