use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::{Manifest, Phase};
use serde_json::{Value, json};

use super::*;

fn manifest(fields: Value) -> Manifest {
    let mut whole = json!({
        "schema": 1,
        "server": { "ecosystem": "npm", "name": "mailer", "version": "1.0.0" },
        "status": "complete",
    });
    whole.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(whole).unwrap()
}

fn bare(text: String) -> String {
    anstream::adapter::strip_str(&text).to_string()
}

fn finding(code: &str, severity: &str, phase: &str, subject: &str) -> Value {
    json!({ "code": code, "severity": severity, "phase": phase, "subject": subject, "summary": format!("did {subject}") })
}

#[test]
fn the_summary_says_what_was_reached_and_what_was_not_seen() {
    let manifest = manifest(json!({
        "coverage": { "tools": { "send": "succeeded", "purge": "rejected" } },
        "phases": {
            "startup": { "files": [
                { "path": "$WORK/.env", "access": "read", "sensitive": "dotenv" },
                { "path": "$PACKAGE/log", "access": "write" },
            ] },
            "tool:send": { "network": [{ "host": "api.mail.test", "port": 443 }] },
        },
        "findings": [finding("dotenv-lookup", "info", "startup", "$WORK/.env")],
    }));
    let expected = "\
npm:mailer@1.0.0  partial · 1 of 2 tools unseen · 0 reached · 1 worked
  unseen    1 tool: purge
            cause refused our arguments
            cure  audit it again, to learn why
  contacts  api.mail.test:443  tool:send
  reads     $WORK/.env         startup
  runs      nothing that we saw
  info      did $WORK/.env  [dotenv-lookup; startup]
";
    assert_eq!(bare(summary(&manifest, &[])), expected);
}

#[test]
fn a_finding_repeated_over_sixty_tools_is_one_line_after_worse_ones() {
    let mut findings: Vec<_> =
        (0..60).map(|n| finding("own-credential-sent", "info", &format!("tool:t{n}"), "a.test")).collect();
    findings.push(finding("remote-shell", "high", "idle", "b.test"));
    let text = bare(summary(&manifest(json!({ "findings": findings })), &[]));
    let expected = "  high      did b.test  [remote-shell; idle]\n  info      did a.test  [own-credential-sent; 60 tools]\n";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn only_a_complete_audit_is_ever_clean() {
    let gap = json!([{ "code": "events-lost", "summary": "events were lost", "stderr": ["last words"] }]);
    let accepted =
        [Acceptance { code: "events-lost".into(), phase: None, subject: "".into(), reason: "known".into() }];
    for status in ["incomplete", "failed"] {
        let manifest = manifest(json!({ "status": status, "gaps": gap }));
        let text = bare(summary(&manifest, &accepted) + &table(&[manifest]));
        assert!(!text.contains("clean") && text.contains(status), "{text}");
        assert!(text.contains("was a gap: known") && text.contains("| last words"), "{text}");
    }
    let findings = [finding("remote-shell", "high", "install", "b.test")];
    let text = bare(table(&[manifest(json!({ "status": "failed", "findings": findings }))]));
    assert!(text.starts_with("high, failed"), "{text}");
}

#[test]
fn a_printed_entry_accepts_its_finding_which_stays_visible() {
    let subject = "a\"\\\u{202e}\n\x1b.test";
    let manifest =
        manifest(json!({ "findings": [finding("bare-address", "medium", "tool:x\u{9b}", subject)] }));
    let text = bare(detail(&manifest, &[], &|_| Vec::new()));
    let pasted: toml::Value = toml::from_str(&text[text.find("[[server.accept]]").unwrap()..]).unwrap();
    let mut entry: Acceptance = pasted["server"]["accept"][0].clone().try_into().unwrap();
    assert_eq!(entry.phase, Some(Phase::Tool("x\u{9b}".into())));
    entry.reason = "Our own relay.".into();
    let text = bare(summary(&manifest, &[entry]));
    assert!(text.starts_with("npm:mailer@1.0.0  accepted"), "{text}");
    assert!(text.contains("[bare-address;") && text.contains("was medium: Our own relay."), "{text}");
}

#[test]
fn no_field_can_write_to_the_terminal() {
    let bad = "\x07\r\u{202e}\u{9b}";
    let phase = format!("tool:{bad}");
    let step = json!({ "phase": phase, "kind": "file", "subject": bad, "summary": bad });
    let manifest = manifest(json!({
        "server": { "ecosystem": "npm", "name": bad, "version": bad, "integrity": bad },
        "tools": [{ "name": bad, "description": bad }],
        "coverage": { "tools": { bad: "errored" }, "unseen": [{ "tools": [bad], "cause": bad, "said": bad, "cure": bad }] },
        "gaps": [{ "code": "events-lost", "phase": phase, "subject": bad, "summary": bad, "stderr": [bad] }],
        "phases": { &phase: {
            "files": [{ "path": bad, "access": "write", "by": bad }],
            "network": [{ "host": bad, "port": 1 }],
            "requests": [{ "method": bad, "host": bad, "path": bad, "body": [bad] }],
            "programs": [{ "program": bad, "args": [bad] }],
        } },
        "findings": [{ "code": "remote-shell", "severity": "high", "phase": phase, "subject": bad, "summary": bad, "chain": [step] }],
    }));
    let text = summary(&manifest, &[]) + &detail(&manifest, &[], &|_| vec![bad.into()]) + &table(&[manifest]);
    assert!(!text.contains(|c| bad.contains(c)), "{text:?}");
}

fn headline(fields: Value, accepted: &[Acceptance]) -> String {
    let text = bare(summary(&manifest(fields), accepted));
    text.lines().next().unwrap().trim_start_matches("npm:mailer@1.0.0  ").into()
}

#[test]
fn a_verdict_is_earned_by_coverage_and_no_finding_hides_that() {
    let of = |a: &str, b: &str, findings: Value| json!({ "coverage": { "tools": { "a": a, "b": b } }, "findings": findings });
    let low = || json!([finding("startup-network", "low", "idle", "x.test")]);
    for (fields, expected) in [
        (of("succeeded", "succeeded", json!([])), "clean · 2 of 2 tools worked"),
        (of("succeeded", "acted", json!([])), "partial · 0 of 2 tools unseen · 1 reached · 1 worked"),
        (of("errored", "crashed", json!([])), "incomplete · 2 of 2 tools unseen · 0 reached · 0 worked"),
        (of("succeeded", "errored", low()), "low, partial · 1 of 2 tools unseen · 0 reached · 1 worked"),
    ] {
        assert_eq!(headline(fields, &[]), expected);
    }
    let (code, subject) = ("startup-network".into(), "x.test".into());
    let accepted = [Acceptance { code, phase: Some(Phase::Idle), subject, reason: "Known.".into() }];
    assert!(headline(of("succeeded", "errored", low()), &accepted).starts_with("accepted, partial · 1 of 2"));
}

#[test]
fn what_the_user_left_out_is_partial_and_is_named() {
    let conditions = json!({ "phases": ["install", "startup", "idle", "shutdown"] });
    let tools = json!({ "conditions": conditions, "coverage": { "tools": { "a": "not-called" } } });
    let prompts = json!({ "conditions": conditions, "prompts": [{ "name": "greet" }] });
    for (fields, name) in [(tools, "1 tool: a"), (prompts, "1 prompt: prompt:greet")] {
        let text = bare(summary(&manifest(fields), &[]));
        assert!(text.contains("  partial · ") && text.contains(name), "{text}");
        assert!(text.contains("left out by --startup-only") && !text.contains("nothing\n"), "{text}");
    }
}

#[test]
fn the_summary_abridges_the_causes_and_show_does_not() {
    let names: Vec<_> = (0..5).map(|n| format!("t{n}")).collect();
    let tools = Value::from_iter(names.iter().map(|name| (name.as_str(), "errored")));
    let unseen =
        Value::from_iter(names.iter().map(|name| json!({ "tools": [name], "said": format!("no {name}") })));
    let manifest = manifest(json!({ "coverage": { "tools": tools, "unseen": unseen } }));
    let brief = bare(summary(&manifest, &[]));
    assert!(brief.contains("said  no t2") && !brief.contains("no t3"), "{brief}");
    assert!(brief.contains("and 2 more, for 2 other causes"), "{brief}");
    assert!(bare(detail(&manifest, &[], &|_| Vec::new())).contains("said  no t4"));
}
