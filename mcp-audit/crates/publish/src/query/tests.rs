//! Queries, by value.

use mcp_audit_model::manifest::Ecosystem::{Npm, Pypi};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::table::Builder;
use super::*;
use crate::diff::tests::{and, contacts, during, manifest};

/// A table in which each patch is a version, counted from 0.
fn table(patches: &[Value]) -> Table {
    let builder = Builder::default();
    let row = |(number, patch): (usize, &Value)| builder.row(&manifest(&number.to_string(), patch.clone()));
    let rows = patches.iter().enumerate().map(row).collect();
    builder.finish(rows)
}

fn host(text: &str) -> Condition {
    Condition::Host(text.parse().unwrap())
}

/// Each version that matches, and then each that is in doubt.
fn ask(table: &Table, conditions: &[Condition]) -> Vec<String> {
    let answer = table.ask(conditions);
    let doubts = answer.undecided.iter().map(|it| format!("{} {:?}", it.server.version, it.doubt));
    answer.matches.iter().map(|it| it.audit.server.version.clone()).chain(doubts).collect()
}

#[test]
fn a_server_that_follows_an_answer_may_reach_any_host() {
    let table = table(&[during("tool:send", contacts("answer.kova.example"))]);
    assert_eq!(ask(&table, &[host("a.test")]), ["0 ChosenHosts"]);
}

#[test]
fn a_server_is_ruled_out_only_if_it_could_have_been_seen_to_match() {
    let fetches = json!({ "network": [{ "host": "{arg:url}", "port": 443, "argument": "url" }] });
    let withheld = json!({ "code": "withheld", "severity": "high", "phase": "startup", "summary": "" });
    let table = table(&[
        during("startup", contacts("api.a.test")),
        during("startup", json!({ "lookups": [{ "host": "x.a.test" }] })),
        during("tool:send", fetches),
        json!({ "status": "failed" }),
        json!({ "coverage": { "tools": { "send": "errored" } }, "dependencies": { "ms": ["2.1.3"] } }),
        json!({ "findings": [withheld], "dependencies": { "ms": ["2.0.0"] } }),
    ]);
    assert_eq!(ask(&table, &[host("*.a.test")]), ["0", "1", "2 ChosenHosts", "3 Failed", "4 PartlySeen"]);
    assert_eq!(ask(&table, &[host("*.a.test:443")])[..2], ["0", "2 ChosenHosts"]);
    assert_eq!(ask(&table, &[Condition::Can(Power::SendAnywhere)]), ["2", "3 Failed", "4 PartlySeen"]);
    let injection = Condition::Finding(FindingCode::ShellInjection);
    assert_eq!(ask(&table, &[injection]), ["3 Failed", "4 PartlySeen", "5 Withheld"]);
    let package = |text: &str| Condition::Dependency(text.parse().unwrap());
    assert_eq!(ask(&table, &[package("mailer@5")])[0], "5");
    let both = [package("ms@2.0"), host("api.a.test")];
    assert_eq!(ask(&table, &both), ["0 NoDependencies", "2 NoDependencies", "3 NoDependencies"]);
    assert_eq!(ask(&table, &[]).len(), 6);
}

#[test]
fn a_package_is_named_as_its_registry_would_and_a_range_is_refused() {
    for (text, ecosystem, name, version, expected) in [
        ("@a/b", Npm, "@a/b", "1.0.0", true),
        ("npm:@a/b@v4.17", Npm, "@a/b", "4.17.21", true),
        ("b@4.1", Npm, "b", "4.17.21", false),
        ("b@1.0.0", Npm, "b", "1.0.0-rc.1", false),
        ("a_b", Npm, "a-b", "1", false),
        ("npm:b", Pypi, "b", "1", false),
        ("Typing_Extensions==2.0.0", Pypi, "typing-extensions", "2.0+cpu", true),
    ] {
        assert_eq!(text.parse::<Package>().unwrap().is(ecosystem, name, version), expected, "{text}");
    }
    for text in
        ["", "@a", "@a/*", "b@", "b@^4", "b@4.x", "b@latest", "b>=1", "b@1.0, 2.0", "b 1.0", "cargo:b"]
    {
        assert!(text.parse::<Package>().is_err(), "{text}");
    }
}

#[test]
fn a_servers_text_stays_on_its_line() {
    let finding =
        json!({ "code": "remote-shell", "severity": "high", "phase": "tool:\u{7}", "summary": "a\nb" });
    let table = table(&[json!({ "findings": [finding] })]);
    let text = table.ask(&[Condition::Finding(FindingCode::RemoteShell)]).for_terminal();
    assert!(text.contains("\n  high remote-shell: a\\nb, in tool:\\u{7}\n"), "{text}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_table_is_refused_or_answers(place: prop::sample::Index, byte in prop::sample::select(&b"0189\"[]{},a"[..])) {
        let whole = table(&[and(during("idle", contacts("a.test")), json!({ "dependencies": { "ms": ["2"] } }))]);
        let mut bytes = whole.to_json().into_bytes();
        prop_assert_eq!(Table::parse(&bytes), Ok(whole));
        *place.get_mut(&mut bytes) = byte;
        if let Ok(table) = Table::parse(&bytes) {
            prop_assert!(table.ask(&[host("a.test")]).for_terminal().contains("of 1 manifest matched"));
        }
    }
}

#[test]
fn a_flaw_is_not_ruled_out_by_an_audit_that_did_not_probe_for_it() {
    let table = table(&[
        json!({ "conditions": { "rules": 4 } }),
        json!({ "conditions": { "rules": 4, "quick": true } }),
    ]);
    assert_eq!(ask(&table, &[Condition::Finding(FindingCode::SqlInjection)]), ["1 NotProbed"]);
}
