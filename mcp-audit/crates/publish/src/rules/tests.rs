//! Manifests under rules, by value.

use serde_json::{Value, json};

use super::*;
use crate::diff::sarif::Log;
use crate::diff::tests::{and, contacts, during, manifest};

const TODAY: Date = jiff::civil::date(2027, 1, 31);

fn judge(rules: &str, target: Option<&str>, patch: Value) -> Compliance {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rules).unwrap();
    let rules = Rules { path: "rules.toml".into(), ..Rules::read(file.path()).unwrap() };
    let target = target.map(|text| text.parse().unwrap());
    Compliance::of(&manifest("1.0.0", patch), target.as_ref(), &[], &rules, TODAY)
}

fn broken(rules: &str, patch: Value) -> Vec<String> {
    let broken = judge(rules, Some("npm:mailer@^1"), patch).broken.into_iter();
    broken.map(|it| format!("{} {} {}: {}", it.line, it.rule, it.subject, it.evidence)).collect()
}

fn finding(code: &str, subject: &str) -> Value {
    json!({ "findings": [{ "code": code, "severity": "info", "phase": "tool:send", "subject": subject, "summary": subject }] })
}

#[test]
fn each_kind_of_rule_is_broken_with_its_line_and_evidence() {
    let rules =
        "deny = ['runs-commands',\n'run-commands', 'read-files']\nmin_coverage = 51\nrequire_pinned = true";
    let half = || json!({ "coverage": { "tools": { "list": "errored" } } });
    assert_eq!(
        broken(rules, and(finding("runs-commands", "line"), half())),
        [
            "1 runs-commands line: line",
            "2 run-commands send: runs what an argument chooses",
            "3 min_coverage : 1 of 2 tools unseen · 0 reached · 1 worked",
            "4 require_pinned : npm:mailer@^1 names no exact version; pin it in the list, to 1.0.0",
        ]
    );
    assert!(judge(&rules.replace("51", "50"), Some("npm:mailer@1.0.0"), half()).is_quiet());
}

#[test]
fn a_denied_host_wins_and_an_allow_list_breaks_on_all_else() {
    let rules = "[hosts]\nallow = ['*.a.test', 'b.test:443']\ndeny = ['stats.a.test']";
    let facts = json!({
        "network": [
            { "host": "api.a.test", "port": 443 }, { "host": "stats.a.test", "port": 443 },
            { "host": "b.test", "port": 443 }, { "host": "b.test", "port": 80 },
            { "host": "{arg:url}", "port": 443, "argument": "url" },
            { "host": "db.kova.example", "port": 5432, "setting": "DATABASE_URL" },
            { "host": "/dev/log", "port": 0, "transport": "unix" },
        ],
        "lookups": [{ "host": "c.test" }, { "host": "b.test" }],
    });
    assert_eq!(
        broken(rules, during("tool:send", facts)),
        [
            "2 hosts b.test: contacts b.test:80",
            "2 hosts c.test: looks up c.test",
            "2 hosts {arg:url}: contacts whichever host its argument url names, written {arg:url}",
            "3 hosts stats.a.test: contacts stats.a.test:443",
        ]
    );
}

#[test]
fn an_exception_holds_for_its_server_and_subject_until_its_last_day_ends() {
    let outcome = |server: &str, subject: &str, expires: &str| {
        let rules = format!(
            "hosts.allow = []\n[[except]]\nserver = '{server}'\nrule = 'hosts'\nsubject = '{subject}'\n\
             reason = 'Known.'\nexpires = {expires}"
        );
        let judged = judge(&rules, None, during("idle", contacts("a.test")));
        let text = judged.for_markdown(&Default::default());
        (judged.broken.len(), judged.excepted.len(), judged.stale_exceptions, text.contains("ended on"))
    };
    assert_eq!(outcome("npm:mailer", "a.test", "2027-01-31"), (0, 1, vec![], false));
    assert_eq!(outcome("npm:mailer@1.0.0", "a.test", "2027-01-30"), (1, 0, vec![], true));
    assert_eq!(outcome("npm:mailer", "b.test", "2027-01-31"), (1, 0, vec![2], false));
    for other in ["npm:mailer@1.0.1", "pypi:mailer", "npm:mail", "npm:mailer~eu"] {
        assert_eq!(outcome(other, "a.test", "2027-01-31"), (1, 0, vec![], false), "{other}");
    }
}

#[test]
fn what_a_manifest_cannot_show_is_undecided_and_not_kept() {
    let undecided = |rules, patch| judge(rules, None, patch).undecided.len();
    assert_eq!(undecided("deny = ['shell-injection']", finding("withheld", "")), 1);
    assert_eq!(undecided("deny = ['install-network']", finding("withheld", "")), 0);
    assert_eq!(undecided("min_coverage = 10", json!({ "status": "failed" })), 1);
    assert_eq!(undecided("require_pinned = true", json!({})), 1);
}

#[test]
fn an_acceptance_is_stale_only_if_a_whole_audit_lacks_its_finding() {
    let phase = Some("tool:send".parse().unwrap());
    let accepted =
        [Acceptance { code: "bare-address".into(), phase, subject: "a".into(), reason: "Known.".into() }];
    let stale = |patch| stale_acceptances(&manifest("1", patch), &accepted).len();
    assert_eq!([finding("bare-address", "a"), finding("bare-address", "b")].map(stale), [0, 1]);
    assert_eq!(
        [json!({ "status": "failed" }), json!({ "conditions": { "named_tools": true } })].map(stale),
        [0, 0]
    );
}

#[test]
fn a_servers_text_stays_text_in_each_output() {
    let judged = judge("deny = ['bare-address']", None, finding("bare-address", "\x1b[2J\n# @all [x](y)"));
    let (server, mut log) = (manifest("1", json!({})).server, Log::default());
    let terminal = anstream::adapter::strip_str(&judged.for_terminal(&server)).to_string();
    let line = r"  broken    rules.toml:1 denies bare-address: \u{1b}[2J\n# @all [x](y), in tool:send";
    assert_eq!(Vec::from_iter(terminal.lines()), ["  rules     npm:mailer@1 breaks 1 rule", line]);
    assert!(judged.for_markdown(&server).contains(r": `\u{1b}[2J\n# @all [x](y)`, in `tool:send`"));
    judged.add_to(&mut log, &server);
    assert!(log.render().contains(r"@all \\[x\\](y)"));
}

#[test]
fn a_flaw_that_no_probe_sought_is_undecided_and_its_acceptance_is_not_stale() {
    for (conditions, undecided) in [
        (json!({ "rules": 4 }), 0),
        (json!({ "rules": 4, "quick": true }), 1),
        (json!({ "rules": 2 }), 1),
        (json!({ "rules": 4, "named_tools": true }), 2),
    ] {
        let patch = json!({ "conditions": conditions });
        let rules = "deny = ['sql-injection', 'shell-injection', 'bare-address']";
        assert_eq!(judge(rules, None, patch.clone()).undecided.len(), undecided, "{patch}");
        let phase = Some("tool:send".parse().unwrap());
        let accepted =
            Acceptance { code: "sql-injection".into(), phase, subject: "a".into(), reason: "Known.".into() };
        assert_eq!(stale_acceptances(&manifest("1", patch), &[accepted]).len(), usize::from(undecided == 0));
    }
}

#[test]
fn a_gap_leaves_the_rules_undecided() {
    let lossy = json!({ "status": "incomplete", "gaps": [{ "code": "events-lost", "summary": "" }] });
    assert!(judge("hosts.allow = []", None, lossy).undecided[0].contains("events-lost"));
}

#[test]
fn a_host_is_denied_however_a_manifest_writes_it() {
    let denied = |rule: &str, patch| broken(&format!("hosts.deny = ['{rule}']"), patch).len();
    let at = |host| during("idle", contacts(host));
    assert_eq!(denied("127.0.0.0/8", at("localhost")), 1);
    assert_eq!(denied("10.0.0.0/8", at("localhost")), 0);
    assert_eq!(denied("9f86d081884c.t.test", at("{id}.t.test")), 1);
    assert_eq!(denied("9f86d081884c.u.test", at("{id}.t.test")), 0);
    assert_eq!(denied("a.test", at("{arg:url}")), 0);
    assert_eq!(denied("*", at("kovasubdomain.kovasite")), 0);
    let remote = |name| json!({ "server": { "ecosystem": "remote", "name": name } });
    assert_eq!(denied("*.a.test:443", remote("mcp.a.test/mcp?tools=all")), 1);
    assert_eq!(denied("*.a.test:443", remote("mcp.a.test:8443/mcp")), 0);
}
