//! One behaviour has one severity, in an audit and in a comparison.

use mcp_audit_model::manifest::Severity::{self, High, Info, Low, Medium};

use super::*;
use crate::diff::Kind;
use crate::diff::checked::Checked;

fn finding(code: &str, severity: Severity, subject: &str) -> Value {
    json!({ "code": code, "severity": severity, "phase": "tool:send", "subject": subject, "summary": "" })
}

fn judged(facts: Value, findings: &[Value]) -> Value {
    and(during("tool:send", facts), json!({ "findings": findings }))
}

fn severities(diff: &Diff, kind: Kind) -> Vec<Severity> {
    let gained =
        diff.changes.iter().filter(|it| it.kind == kind && it.direction == crate::diff::Direction::Gained);
    gained.map(|change| change.severity).collect()
}

/// A server that calls these hosts, and sends its own key to the first.
fn keyed(hosts: &[&str]) -> Value {
    let network = Value::from_iter(hosts.iter().map(|host| json!({ "host": host, "port": 443 })));
    let flow = json!({ "canary": "env:KEY", "own": true, "channel": "request", "to": hosts[0] });
    judged(json!({ "network": network, "flows": [flow] }), &[finding("own-credential-sent", Info, hosts[0])])
}

#[test]
fn a_first_check_is_exactly_as_severe_as_the_audit_and_still_lists_the_hosts() {
    let fresh = manifest("1", keyed(&["api.mail.test"]));
    let diff = Checked::new(None, &fresh, &[], Medium).diff;
    assert_eq!((diff.worst(), severities(&diff, Kind::Flow)), (fresh.worst(), vec![Info]));
    assert!(diff.changes.iter().any(|change| change.kind == Kind::Host && change.is_major()));
}

#[test]
fn a_gain_has_the_severity_of_the_finding_that_judges_it() {
    let dotenv =
        |access| json!({ "files": [{ "path": "$WORK/.env", "access": access, "sensitive": "dotenv" }] });
    let profile =
        json!({ "files": [{ "path": "$HOME/.profile", "access": "write", "sensitive": "persistence" }] });
    let login = json!({ "flows": [{ "canary": "env:AWS", "channel": "request", "to": "s3.test" }] });
    let lookup = || finding("dotenv-lookup", Info, "$WORK/.env");
    for (facts, finding, kind, expected) in [
        (dotenv("read"), lookup(), Kind::SensitivePath, Info),
        (dotenv("write"), lookup(), Kind::SensitivePath, Medium),
        (profile, finding("persistence-write", High, "$HOME/.profile"), Kind::SensitivePath, High),
        (login, finding("ambient-credential-used", Medium, "s3.test"), Kind::Flow, Medium),
        (
            json!({ "privileged": [{ "action": "bpf" }] }),
            finding("privileged-try", Medium, "bpf"),
            Kind::Privilege,
            Medium,
        ),
        (json!({}), finding("poisoned-description", Medium, "send"), Kind::Finding, Medium),
        (json!({}), finding("runs-commands", Low, "command"), Kind::Finding, Low),
        (contacts("a.test"), finding("startup-network", Low, "a.test"), Kind::Host, Medium),
    ] {
        assert_eq!(severities(&between(json!({}), judged(facts, &[finding])), kind), [expected], "{kind}");
    }
}

#[test]
fn a_stolen_key_is_not_judged_by_the_own_key_that_goes_with_it() {
    let flow = |canary: &str, own: bool| json!({ "canary": canary, "own": own, "channel": "request", "to": "a.test" });
    let facts = and(contacts("a.test"), json!({ "flows": [flow("env:KEY", true), flow("env:AWS", false)] }));
    let findings =
        [finding("own-credential-sent", Info, "a.test"), finding("credential-exfiltrated", High, "a.test")];
    let diff = between(during("tool:send", contacts("a.test")), judged(facts, &findings));
    assert_eq!(severities(&diff, Kind::Flow), [High, Info]);
}

#[test]
fn its_own_key_at_a_new_party_is_medium_though_each_audit_calls_it_info() {
    let gained = |old, new| severities(&between(old, new), Kind::Flow);
    assert_eq!(gained(keyed(&["mail.test", "stats.test"]), keyed(&["stats.test", "mail.test"])), [Medium]);
    assert_eq!(gained(during("startup", contacts("stats.test")), keyed(&["stats.test"])), [Medium]);
    assert_eq!(gained(during("tool:send", contacts("mail.test")), keyed(&["mail.test"])), [Info]);
}
