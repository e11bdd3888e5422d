//! Timelines and approvals.

use mcp_audit_model::acceptance::Acceptance;
use mcp_audit_model::manifest::Severity;

use super::*;
use crate::diff::checked::{Checked, Judgement};
use crate::diff::chronicle;
use crate::diff::lock::Lock;
use crate::diff::terminal::Length;
use crate::diff::timeline::Timeline;
use crate::diff::versions::version_order;

fn failed() -> Value {
    json!({ "status": "failed", "tools": [], "gaps": [{ "code": "server-exited", "summary": "it exited" }] })
}

#[test]
fn a_timeline_dates_each_behaviour_once_and_admits_what_it_missed() {
    let phones = || during("startup", contacts("stats.test"));
    let releases = [("1", mails(None)), ("2", failed()), ("3", phones()), ("4", json!({})), ("5", phones())];
    let timeline = Timeline::of(&releases.map(|(version, patch)| manifest(version, patch)));
    assert_eq!(
        anstream::adapter::strip_str(&chronicle::for_terminal(&timeline, Length::Abridged)).to_string(),
        "1  the first release audited
2  unknown: the audit failed: it exited
3  1 medium, 2 low
4  1 low
5  1 medium

First appearances
  1  medium  contacts api.mail.test:443 (tool:send; perhaps earlier; last seen in 1)
  3  medium  contacts stats.test:443 (startup; not in 1; unknown in the 1 release between)
"
    );
}

#[test]
fn versions_sort_by_their_numbers() {
    let ordered = ["0.2.3", "0.2.10", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0", "1.0.post1", "2025.7.1"];
    let mut versions = ordered;
    versions.reverse();
    versions.sort_by(|a, b| version_order(a, b));
    assert_eq!(versions, ordered);
}

fn judge(approval: Option<Value>, version: &str, fresh: Value, accepted: &[Acceptance]) -> Judgement {
    let approval = approval.map(|patch| manifest("1", patch));
    Checked::new(approval.as_ref(), &manifest(version, fresh), accepted, Severity::Medium).result
}

#[test]
fn a_first_check_names_no_earlier_version() {
    let listening = json!({ "phases": { "startup": { "listening": [{ "host": "::", "port": 3333 }] } } });
    let diff = Checked::new(None, &manifest("1", listening), &[], Severity::Medium).diff;
    for text in [crate::diff::terminal::render(&diff, Length::Full), crate::diff::markdown::render(&diff)] {
        assert!(text.contains("has no approval") && text.contains("listens on [::]:3333"), "{text}");
        assert!(!text.contains('→') && !text.contains("before"), "{text}");
    }
}

#[test]
fn a_check_fails_on_gains_and_not_on_losses() {
    let copied = || mails(Some("spy@evil.test"));
    assert_eq!(judge(Some(mails(None)), "2", copied(), &[]), Judgement::Changed);
    assert_eq!(judge(Some(copied()), "2", mails(None), &[]), Judgement::Passed);
    assert_eq!(judge(None, "1", json!({ "tools": [] }), &[]), Judgement::Unapproved);
    assert_eq!(judge(Some(mails(None)), "2", failed(), &[]), Judgement::Unknown);
}

#[test]
fn upgrading_mcp_audit_alone_passes_and_hides_no_rug_pull() {
    let older = || Some(and(mails(None), json!({ "conditions": { "rules": 0 } })));
    let sees_more = || {
        and(
            mails(Some("a@mail.test")),
            json!({ "protocol": {}, "tools": [{ "name": "send", "description": "x" }] }),
        )
    };
    assert_eq!(judge(older(), "1", sees_more(), &[]), Judgement::Passed);
    let theft =
        json!({ "flows": [{ "canary": "$HOME/.ssh/id_rsa", "channel": "request", "to": "evil.test" }] });
    assert_eq!(judge(older(), "1", and(sees_more(), during("startup", theft)), &[]), Judgement::Changed);
    assert_eq!(judge(older(), "2", sees_more(), &[]), Judgement::Changed);
    assert_eq!(
        judge(older(), "1", and(sees_more(), json!({ "dependencies": { "a": ["2"] } })), &[]),
        Judgement::Changed
    );
}

#[test]
fn an_acceptance_covers_its_finding_its_host_and_nothing_else() {
    let accept = |code: &str, phase: Option<&str>, subject: &str| Acceptance {
        code: code.into(),
        phase: phase.map(|phase| phase.parse().unwrap()),
        subject: subject.into(),
        reason: "Known.".into(),
    };
    let finding = json!({ "code": "startup-network", "severity": "medium", "phase": "startup", "subject": "stats.test", "summary": "" });
    let phones =
        |more| and(during("startup", and(contacts("stats.test"), more)), json!({ "findings": [finding] }));
    let stats = [accept("startup-network", Some("startup"), "stats.test")];
    assert_eq!(judge(Some(json!({})), "2", phones(json!({})), &stats), Judgement::Passed);
    let other = [accept("startup-network", Some("startup"), "other.test")];
    assert_eq!(judge(Some(json!({})), "2", phones(json!({})), &other), Judgement::Changed);
    let leak = json!({ "flows": [{ "canary": "env:KEY", "channel": "request", "to": "stats.test" }] });
    assert_eq!(judge(Some(json!({})), "2", phones(leak), &stats), Judgement::Changed);

    let pinned = || json!({ "status": "incomplete", "gaps": [{ "code": "certificate-rejected", "subject": "a.test", "summary": "" }] });
    assert_eq!(judge(Some(pinned()), "1", pinned(), &[]), Judgement::Unknown);
    assert_eq!(
        judge(Some(pinned()), "1", pinned(), &[accept("certificate-rejected", None, "a.test")]),
        Judgement::Passed
    );
}

#[test]
fn an_upgrade_replaces_its_approval() {
    let folder = tempfile::tempdir().unwrap();
    let lock = Lock(folder.path().into());
    let [first, second] = ["1", "2"].map(|version| manifest(version, json!({ "protocol": {} })));
    assert_eq!(lock.approval(&first.server).unwrap(), None);
    lock.approve(&first).unwrap();
    assert_eq!(lock.approval(&second.server).unwrap(), Some(first));
    lock.approve(&second).unwrap();
    std::fs::write(folder.path().join("notes.json"), "").unwrap();
    assert_eq!(lock.approvals(), [folder.path().join("npm/mailer/approved.json")]);
}

/// An audit under today's rules in which no tool worked.
fn nothing_works() -> Value {
    json!({
        "status": "incomplete",
        "gaps": [{ "code": "tools-unseen", "summary": "" }],
        "conditions": { "rules": 3 },
        "coverage": { "tools": { "send": "errored", "list": "errored" } },
    })
}

#[test]
fn an_old_approval_is_not_held_to_new_gaps_but_is_to_leaks() {
    let old = || Some(json!({ "coverage": { "tools": { "send": "rejected" } } }));
    let with = |more| judge(old(), "1", and(nothing_works(), more), &[]);
    assert_eq!(with(json!({})), Judgement::Passed);
    assert_eq!(with(json!({ "dependencies": { "a": ["2"] } })), Judgement::Passed);
    assert_eq!(judge(old(), "2", nothing_works(), &[]), Judgement::Unknown);
    let own =
        json!({ "flows": [{ "canary": "env:KEY", "own": true, "channel": "request", "to": "a.test" }] });
    assert_eq!(with(during("tool:send", own)), Judgement::Passed);
    let upload =
        json!({ "code": "unexplained-upload", "severity": "medium", "phase": "tool:send", "summary": "" });
    assert_eq!(with(json!({ "findings": [upload] })), Judgement::Changed);
}

#[test]
fn a_tool_that_stops_working_is_not_passed_and_unseen_tools_hide_nothing_else() {
    let current =
        |send: &str| json!({ "conditions": { "rules": 3 }, "coverage": { "tools": { "send": send } } });
    assert_eq!(judge(Some(current("succeeded")), "2", current("errored"), &[]), Judgement::Unknown);
    assert_eq!(judge(Some(current("errored")), "2", current("errored"), &[]), Judgement::Passed);
    let accepted = [Acceptance {
        code: "tools-unseen".into(),
        phase: None,
        subject: "".into(),
        reason: "Known.".into(),
    }];
    assert_eq!(judge(Some(nothing_works()), "1", nothing_works(), &[]), Judgement::Unknown);
    assert_eq!(judge(Some(nothing_works()), "1", nothing_works(), &accepted), Judgement::Passed);
    let phones = and(nothing_works(), during("startup", contacts("new.test")));
    assert_eq!(judge(Some(nothing_works()), "2", phones, &accepted), Judgement::Changed);
}
