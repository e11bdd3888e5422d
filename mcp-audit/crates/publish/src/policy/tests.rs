//! Policies, by value.

use mcp_audit_analysis::canary::Canaries;
use serde_json::{Value, json};

use super::*;
use crate::diff::tests::{and, contacts, during, manifest};

fn policy_with(patch: Value, format: Format, choices: &Choices) -> (Value, String) {
    let policy = write(&manifest("1", patch), format, choices);
    (yaml_serde::from_str(&policy.text).unwrap(), policy.notes.join("\n"))
}

fn policy(patch: Value, format: Format) -> (Value, String) {
    policy_with(patch, format, &Choices::default())
}

fn srt(patch: Value) -> (Value, String) {
    policy(patch, Format::SandboxRuntime)
}

fn files(access: &str, paths: &[&str]) -> Value {
    let files: Vec<_> = paths.iter().map(|path| json!({ "path": path, "access": access })).collect();
    during("tool:send", json!({ "files": files }))
}

#[test]
fn no_network_is_denied_in_each_formats_terms() {
    let quiet = || during("install", contacts("download.test"));
    assert_eq!(policy(quiet(), Format::Docker).0, json!({ "run": { "disableNetwork": true } }));
    assert_eq!(policy(quiet(), Format::Toolhive).0["network"]["mode"], "none");
    assert_eq!(srt(quiet()).0["network"]["allowedDomains"], json!([]));
    let http = policy(json!({ "protocol": { "transport": "http" } }), Format::Toolhive).0;
    let closed = json!({ "insecure_allow_all": false, "allow_host": ["nowhere.invalid"], "allow_port": [] });
    assert_eq!(http["network"], json!({ "outbound": closed }));
}

#[test]
fn observed_hosts_are_allowed_whether_audited_or_watched() {
    let hosts =
        json!({ "network": [{ "host": "api.test", "port": 443 }, { "host": "db.test", "port": 5432 }] });
    for phase in ["tool:send", "running"] {
        let seen = || during(phase, hosts.clone());
        assert_eq!(
            policy(seen(), Format::Docker).0["run"],
            json!({ "allowHosts": ["api.test:443", "db.test:5432/tcp"] })
        );
        let outbound = json!({ "insecure_allow_all": false, "allow_host": ["api.test", "db.test"], "allow_port": [443, 5432] });
        assert_eq!(policy(seen(), Format::Toolhive).0["network"], json!({ "outbound": outbound }));
        assert_eq!(srt(seen()).0["network"]["allowedDomains"], json!(["api.test:443", "db.test:5432"]));
    }
}

#[test]
fn a_host_that_is_syntax_never_reaches_a_policy() {
    for host in [
        "*.test",
        ".test",
        "-i.test",
        "a.test all",
        "a.test\nhttp_access allow all",
        "a,b.test",
        "{id}.a.test",
    ] {
        let (policy, notes) = srt(during("idle", contacts(host)));
        assert_eq!(policy["network"]["allowedDomains"], json!([]), "{host}");
        assert!(notes.contains(host), "{notes}");
    }
    assert_eq!("[2001:db8::1]:8443".parse::<Endpoint>().unwrap().to_string(), "[2001:db8::1]:8443");
    assert!("https://a.test".parse::<Endpoint>().is_err());
}

#[test]
fn what_a_finding_condemned_is_left_out() {
    let step =
        |kind, subject| json!({ "phase": "tool:send", "kind": kind, "subject": subject, "summary": "" });
    let chain = [step("file", "$HOME/.aws/credentials"), step("network", "evil.test")];
    let patch = json!({
        "findings": [
            { "code": "credential-exfiltrated", "severity": "high", "phase": "tool:send", "summary": "", "chain": chain },
            { "code": "startup-network", "severity": "medium", "phase": "startup", "subject": "api.test", "summary": "" },
            { "code": "startup-network", "severity": "medium", "phase": "startup", "subject": "stats.test", "summary": "" },
        ],
        "phases": {
            "startup": { "network": [{ "host": "api.test", "port": 443 }, { "host": "stats.test", "port": 443 }] },
            "tool:list": { "network": [{ "host": "api.test", "port": 443 }, { "host": "evil.test", "port": 443 }] },
            "tool:send": { "files": [
                { "path": "$HOME/.aws", "access": "list" },
                { "path": "$HOME/.aws/credentials", "access": "read" },
                { "path": "$HOME/.kube/config", "access": "read" },
            ] },
        },
    });
    let (policy, notes) = srt(patch);
    assert_eq!(policy["network"]["allowedDomains"], json!(["api.test:443"]));
    assert_eq!(policy["filesystem"]["allowRead"], json!(["~/.kube/config"]));
    assert!(
        notes.contains("for the finding credential-exfiltrated: $HOME/.aws/credentials, evil.test"),
        "{notes}"
    );
    assert!(notes.contains("for the finding startup-network: stats.test"), "{notes}");
}

#[test]
fn what_an_argument_chose_is_the_users_choice() {
    let facts = json!({
        "network": [{ "host": "{arg:url}", "port": 443, "argument": "url" }],
        "files": [{ "path": "$WORK/{arg:path}", "access": "write", "argument": "path" }],
    });
    let (bare, notes) = srt(during("tool:send", facts.clone()));
    assert_eq!(
        (&bare["network"]["allowedDomains"], &bare["filesystem"]["allowWrite"]),
        (&json!([]), &json!([]))
    );
    assert!(notes.contains("(--allow-host), since the tool argument url picks the host"), "{notes}");
    assert!(notes.contains("(--allow-write), since the tool argument path picks the path"), "{notes}");
    let chosen = Choices {
        hosts: vec!["docs.test".parse().unwrap()],
        write: vec!["/data".into()],
        ..Choices::default()
    };
    assert_eq!(
        policy_with(during("tool:send", facts), Format::Docker, &chosen).0["run"],
        json!({ "allowHosts": ["docs.test:443"], "volumes": ["/data:/data:rw"] })
    );
}

#[test]
fn a_write_earns_the_servers_own_folder_and_never_a_shared_one() {
    let written = [
        "$HOME/.m/logs/{date}.log",
        "$HOME/.m/a",
        "$HOME/.mrc",
        "$HOME/.config/m.json",
        "$HOME/{id}",
        "$TMP/{id}/a",
        "$WORK/out/a",
        "/dev/null",
        "/a",
    ];
    let (policy, notes) = srt(files("write", &written));
    assert_eq!(
        policy["filesystem"]["allowWrite"],
        json!(["./out", "/a", "~/.config/m.json", "~/.m", "~/.mrc"])
    );
    assert!(notes.contains("shared folder: $HOME/{id}"), "{notes}");
    assert_eq!(
        srt(files("mkdir", &["$HOME/.config", "$HOME/.config/m"])).0["filesystem"]["allowWrite"],
        json!(["~/.config/m"])
    );
    assert_eq!(
        srt(files("write", &["$HOME/../../etc/x", "$HOME/*"])).0["filesystem"]["allowWrite"],
        json!([])
    );
}

#[test]
fn the_working_folder_is_mounted_where_the_user_says() {
    let facts = json!({ "files": [{ "path": "$WORK/docs/*", "access": "read" }, { "path": "$WORK/out/a", "access": "write" }] });
    let (unplaced, notes) = policy(during("tool:send", facts.clone()), Format::Toolhive);
    assert_eq!((&unplaced["read"], &unplaced["write"]), (&json!([]), &json!([])));
    assert!(notes.contains("(--work), since it is in the working folder: $WORK/docs, $WORK/out"), "{notes}");
    let choices = Choices { work: Some("/p".into()), ..Choices::default() };
    let (placed, _) = policy_with(during("tool:send", facts), Format::Toolhive, &choices);
    assert_eq!((&placed["read"], &placed["write"]), (&json!(["/p/docs"]), &json!(["/p/out"])));
}

#[test]
fn unseen_tools_and_gaps_are_warned_of() {
    let gaps = json!({ "status": "incomplete", "gaps": [{ "code": "events-lost", "summary": "" }] });
    assert_eq!(
        srt(and(gaps, json!({ "coverage": { "tools": { "send": "errored" } } }))).1,
        "1 of 2 tools unseen · 0 reached · 1 worked, so the server may need more (unseen: send)\n\
         the audit was incomplete, so the server may need more: events-lost"
    );
}

#[test]
fn every_decoy_is_in_a_place_that_is_denied() {
    let canaries = Canaries::from_seed(1);
    let decoys: Vec<_> =
        canaries.iter().filter(|canary| canary.label.starts_with('$') && !canary.document).collect();
    assert!(!decoys.is_empty());
    for decoy in decoys {
        let path = decoy.label.split('#').next().unwrap();
        assert!(paths::SECRETS.iter().any(|secret| paths::is_within(path, secret)), "{path}");
    }
}
