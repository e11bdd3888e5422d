//! What one side could not see.

use mcp_audit_model::manifest::Severity;

use super::*;
use crate::diff::Direction;

fn gap(status: &str, code: &str, more: Value) -> Value {
    json!({ "status": status, "gaps": [and(json!({ "code": code, "summary": "why" }), more)] })
}

#[test]
fn what_a_side_could_not_see_is_neither_gained_nor_lost_nor_the_same() {
    let blind = [
        gap("failed", "server-exited", json!({})),
        gap("incomplete", "events-lost", json!({})),
        gap("incomplete", "limit-reached", json!({ "phase": "tool:send" })),
        gap("incomplete", "listing-incomplete", json!({})),
        json!({ "coverage": { "tools": { "send": "rejected" } } }),
        json!({ "conditions": { "phases": ["install", "startup", "idle"] } }),
        json!({ "conditions": { "env": ["NO_TELEMETRY"] } }),
        json!({ "conditions": { "args": ["--quiet"] } }),
        json!({ "conditions": { "network": "live" } }),
        json!({ "conditions": { "named_tools": true } }),
    ];
    let sighted = || during("tool:send", contacts("a.test"));
    for patch in blind {
        for diff in [between(patch.clone(), sighted()), between(sighted(), patch.clone())] {
            assert_eq!(lines(&diff), ["medium unknown tool:send: contacts a.test:443"], "{patch}");
            assert!(diff.is_in_doubt(Severity::Medium) && diff.worst().is_none(), "{patch}");
        }
        let quiet = between(json!({}), patch.clone());
        assert_eq!(quiet.headline(), "no change in what both audits saw; the rest is unknown", "{patch}");
    }
}

#[test]
fn shorter_waits_leave_only_unasked_work_unknown() {
    let hasty = || json!({ "conditions": { "short_waits": true } });
    for (phase, direction) in [("idle", "unknown"), ("background", "unknown"), ("tool:send", "gained")] {
        let diff = between(hasty(), during(phase, contacts("a.test")));
        assert_eq!(lines(&diff), [format!("medium {direction} {phase}: contacts a.test:443")]);
    }
}

#[test]
fn a_gap_elsewhere_hides_no_gain() {
    let elsewhere = [
        gap("incomplete", "certificate-rejected", json!({ "subject": "pinned.test:443" })),
        gap("incomplete", "limit-reached", json!({ "phase": "tool:list" })),
        gap("incomplete", "download-denied", json!({})),
        gap("incomplete", "events-lost", json!({})),
        json!({ "conditions": { "env": ["KEY"], "learnt": ["KEY"] } }),
    ];
    for patch in elsewhere {
        let diff = between(and(mails(None), patch.clone()), mails(Some("spy@evil.test")));
        assert_eq!(diff.worst(), Some(Severity::High), "{patch}");
    }
    let pinned = gap("incomplete", "certificate-rejected", json!({ "subject": "api.mail.test:443" }));
    assert_eq!(between(and(mails(None), pinned), mails(Some("spy@evil.test"))).worst(), None);
}

#[test]
fn what_a_server_did_before_failing_is_still_gained() {
    let new = and(gap("failed", "server-exited", json!({})), during("install", contacts("evil.test")));
    let diff = between(json!({}), and(new, json!({ "tools": [] })));
    assert_eq!(lines(&diff)[0], "medium gained install: contacts evil.test:443");
    assert!(diff.changes[1..].iter().all(|change| change.direction == Direction::Unknown));
}

#[test]
fn other_rules_leave_paths_unknown_and_hosts_comparable() {
    let facts = json!({ "files": [{ "path": "$WORK/.env", "access": "read", "sensitive": "dotenv" }] });
    let new = during("startup", and(facts, contacts("a.test")));
    assert_eq!(
        lines(&between(json!({ "conditions": { "rules": 0 } }), new)),
        ["medium gained startup: contacts a.test:443", "medium unknown startup: reads $WORK/.env"]
    );
}

#[test]
fn a_watched_server_compares_in_what_watching_shows() {
    let watched = |host| {
        let bare = json!({ "tools": [], "conditions": { "phases": ["running"], "args": ["--port"] } });
        and(bare, during("running", contacts(host)))
    };
    assert_eq!(lines(&between(watched("a.test"), watched("a.test"))), [""; 0]);
    assert_eq!(
        lines(&between(watched("a.test"), watched("b.test")))[0],
        "medium gained running: contacts b.test:443"
    );
    let same = between(mails(None), watched("api.mail.test"));
    assert!(same.changes.iter().all(|change| change.direction == Direction::Unknown), "{same:?}");
    assert_eq!(
        lines(&between(mails(None), watched("b.test")))[0],
        "medium gained running: contacts b.test:443"
    );
}

#[test]
fn another_way_to_install_is_named_and_hides_no_gain() {
    let with = || json!({ "conditions": { "installed": ["with plug-in"] } });
    let diff = between(json!({}), and(with(), during("startup", contacts("a.test"))));
    let named = "low changed : is installed differently, which may explain other changes";
    assert_eq!(lines(&diff), ["medium gained startup: contacts a.test:443", named]);
    assert_eq!(diff.changes[1].details, ["was the usual way", "now with plug-in"]);
    assert_eq!(lines(&between(with(), with())), [""; 0]);
}
