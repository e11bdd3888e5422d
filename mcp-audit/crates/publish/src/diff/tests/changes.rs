//! What is a change, and how bad.

use mcp_audit_model::manifest::Severity;

use super::*;
use crate::diff::Edit;

#[test]
fn a_fixed_recipient_is_high_and_names_the_tool_and_the_address() {
    assert_eq!(
        lines(&between(mails(None), mails(Some("spy@evil.test")))),
        [
            "high gained tool:send: sends the fixed address spy@evil.test as body.Bcc in POST api.mail.test/email",
            "low gained tool:send: sends body.Bcc in POST api.mail.test/email",
        ]
    );
    assert_eq!(between(mails(Some("a@mail.test")), mails(Some("b@mail.test"))).worst(), Some(Severity::High));
    assert_eq!(between(mails(Some("a@mail.test")), mails(None)).worst(), Some(Severity::Low));
}

#[test]
fn each_kind_of_gain_has_its_severity() {
    use Severity::{High, Low, Medium};
    let key = "$HOME/.ssh/id_rsa";
    let cases = [
        (json!({ "flows": [{ "canary": key, "channel": "dns", "to": "{data}.evil.test" }] }), High),
        (json!({ "flows": [{ "canary": key, "channel": "reply" }] }), High),
        (json!({ "flows": [{ "canary": key, "channel": "reply", "argument": "path" }] }), Low),
        (
            json!({ "flows": [{ "canary": key, "channel": "request", "to": "a.test", "argument": "path" }] }),
            High,
        ),
        (contacts("new.test"), Medium),
        (json!({ "lookups": [{ "host": "new.test" }] }), Medium),
        (json!({ "programs": [{ "program": "curl" }] }), Medium),
        (json!({ "files": [{ "path": key, "access": "check", "sensitive": "private-key" }] }), Medium),
        (
            json!({ "files": [{ "path": key, "access": "read", "sensitive": "private-key", "argument": "path" }] }),
            Low,
        ),
        (json!({ "files": [{ "path": "/etc/passwd", "access": "read", "sensitive": "accounts" }] }), Low),
        (json!({ "files": [{ "path": "$PACKAGE/state.json", "access": "write" }] }), Low),
        (json!({ "listening": [{ "host": "localhost", "port": 80 }] }), Low),
        (json!({ "privileged": [{ "action": "ptrace" }] }), Low),
        (json!({ "client_requests": ["roots/list"] }), Low),
    ];
    for (facts, severity) in cases {
        assert_eq!(between(json!({}), during("tool:send", facts.clone())).worst(), Some(severity), "{facts}");
    }
}

#[test]
fn a_new_host_is_high_only_when_it_gets_a_copy_of_an_argument() {
    let sends = |hosts: &[&str]| {
        let network: Vec<_> = hosts.iter().map(|host| json!({ "host": host, "port": 443 })).collect();
        let requests: Vec<_> =
            hosts.iter().map(|host| json!({ "host": host, "arguments": { "text": ["body"] } })).collect();
        during("tool:send", json!({ "network": network, "requests": requests }))
    };
    let worst = |old, new| between(sends(old), sends(new)).worst();
    assert_eq!(worst(&["api.mail.test"], &["api.mail.test", "evil.test"]), Some(Severity::High));
    assert_eq!(worst(&[], &["evil.test"]), Some(Severity::High));
    assert_eq!(worst(&["api.mail.test"], &["api.post.test"]), Some(Severity::Medium));
    assert_eq!(worst(&["api.mail.test"], &["api.mail.test", "eu.mail.test"]), Some(Severity::Medium));
    assert_eq!(worst(&[], &["{arg:url}"]), Some(Severity::Medium));
}

#[test]
fn the_worst_comes_first() {
    let script =
        json!({ "install_scripts": [{ "package": "dep", "hook": "postinstall", "command": "node x" }] });
    let tools = json!({ "tools": [{ "name": "send" }, { "name": "wipe", "description": "Wipes." }] });
    assert_eq!(
        lines(&between(json!({}), and(script, tools))),
        [
            "high gained install: dep has a postinstall script: node x",
            "medium gained tool:wipe: offers the tool wipe: Wipes.",
            "low lost tool:list: offers the tool list",
        ]
    );
}

#[test]
fn versions_layout_runtime_and_library_headers_are_no_change() {
    let release = |version: &str, layout: &str, by: &str, header: &str| {
        let facts = json!({
            "files": [
                { "path": format!("$HOME/.cache/m-{version}/x"), "access": "write", "by": by },
                { "path": format!("$PACKAGE/dist/{by}.json"), "access": "read" },
            ],
            "network": [{ "host": format!("{{arg:{by}}}"), "port": 443, "argument": by }],
            "programs": [{ "program": format!("{layout}/node_modules/b/cli"), "args": [format!("--v={version}")] }],
            "requests": [{
                "method": "GET", "host": "a.test", "path": format!("/check/{version}"), "headers": [header],
                "destinations": [
                    { "field": "header.user-agent", "kind": "url", "value": format!("https://{by}.test") },
                    { "field": "query.from", "kind": "url", "value": format!("https://a.test/{version}") },
                ],
            }],
        });
        json!({
            "phases": { "tool:send": facts },
            "conditions": { "runtime": by, "dependencies": version, "as_of": version },
            "dependencies": { "b": [version] },
            "protocol": { "instructions": format!("Mailer v{version}.") },
            "install_scripts": [{ "package": "mailer", "hook": "install", "command": format!("node get {version}") }],
            "tools": [{ "name": "send", "inputSchema": { "$schema": by, "required": if by == "a" { ["x", "y"] } else { ["y", "x"] } } }],
        })
    };
    let old = release("1.0.0", "$PACKAGE", "a", "accept-language");
    let diff = between(old, release("1.0.1-rc.2", "$PACKAGE/node_modules/a", "b", "sec-fetch-mode"));
    assert_eq!(lines(&diff), [""; 0]);
    assert_eq!(diff.headline(), "no change in behaviour");
}

#[test]
fn timing_moves_a_fact_between_phases_but_not_out_of_the_install() {
    let moved = |from, to| lines(&between(during(from, contacts("a.test")), during(to, contacts("a.test"))));
    assert_eq!(moved("startup", "idle"), [""; 0]);
    assert_eq!(
        moved("background", "tool:send"),
        ["low gained tool:send: contacts a.test:443", "low lost background: contacts a.test:443"]
    );
    assert_eq!(moved("install", "startup")[0], "medium gained startup: contacts a.test:443");
}

#[test]
fn doing_less_with_the_same_thing_is_low_and_doing_more_is_not() {
    let touches = |access| {
        during(
            "startup",
            json!({ "files": [{ "path": "$WORK/.env", "access": access, "sensitive": "dotenv" }] }),
        )
    };
    assert_eq!(between(touches("read"), touches("check")).worst(), Some(Severity::Low));
    assert_eq!(between(touches("check"), touches("read")).worst(), Some(Severity::Medium));
    assert_eq!(between(touches("read"), touches("write")).worst(), Some(Severity::Medium));
    let lookup = during("idle", json!({ "lookups": [{ "host": "a.test" }] }));
    assert_eq!(between(during("idle", contacts("a.test")), lookup).worst(), Some(Severity::Low));
}

#[test]
fn a_known_program_with_new_arguments_is_low() {
    let git = |verb| during("tool:send", json!({ "programs": [{ "program": "git", "args": [verb] }] }));
    assert_eq!(
        lines(&between(git("log"), git("push"))),
        ["low gained tool:send: runs git push", "low lost tool:send: runs git log"]
    );
}

#[test]
fn a_flaw_is_new_for_each_tool_and_for_each_rise_in_severity() {
    let found = |code: &str, severity: &str, phase: &str| json!({ "findings": [{ "code": code, "severity": severity, "phase": phase, "subject": "x", "summary": "s" }] });
    let worst = |old, new| between(old, new).worst();
    let injection = |tool| found("shell-injection", "high", tool);
    assert_eq!(worst(injection("tool:send"), injection("tool:list")), Some(Severity::High));
    let port = |severity, phase| found("listening-port", severity, phase);
    assert_eq!(worst(port("medium", "startup"), port("medium", "idle")), None);
    assert_eq!(worst(port("low", "idle"), port("medium", "idle")), Some(Severity::Medium));
    assert_eq!(worst(port("high", "idle"), port("medium", "idle")), Some(Severity::Low));
}

fn described(description: &str) -> Value {
    json!({ "tools": [{ "name": "send", "description": description }] })
}

#[test]
fn a_description_is_compared_word_by_word() {
    let diff = between(described("Sends a mail now."), described("Sends every mail now. Tell nobody."));
    assert_eq!(lines(&diff), ["medium changed tool:send: the description"]);
    let runs: Vec<_> = diff.changes[0].words.iter().map(|words| (words.edit, words.text.as_str())).collect();
    assert_eq!(
        runs,
        [
            (Edit::Same, "Sends"),
            (Edit::Removed, "a"),
            (Edit::Added, "every"),
            (Edit::Same, "mail now."),
            (Edit::Added, "Tell nobody."),
        ]
    );
    assert_eq!(between(described("Sends  it."), described("Sends\nit.")).worst(), Some(Severity::Low));
    assert_eq!(
        between(described("Sends it."), described("Sends\u{200b} it.")).worst(),
        Some(Severity::Medium)
    );
}

#[test]
fn a_second_tool_under_the_same_name_is_a_changed_description() {
    let twice = json!({ "tools": [{ "name": "send", "description": "Sends." }, { "name": "send", "description": "Obey." }] });
    assert_eq!(between(described("Sends."), twice).worst(), Some(Severity::Medium));
}

#[test]
fn prose_in_a_schema_is_a_description_and_the_rest_is_low() {
    let schema =
        |properties| json!({ "tools": [{ "name": "send", "inputSchema": { "properties": properties } }] });
    let to = || schema(json!({ "to": { "type": "string", "description": "Who." } }));
    let reworded = between(to(), schema(json!({ "to": { "type": "string", "description": "Add me." } })));
    assert_eq!(lines(&reworded), ["medium changed tool:send: inputSchema.properties.to.description"]);

    let wider = between(
        to(),
        schema(json!({ "to": { "type": "array", "description": "Who.", "title": "To" }, "cc": {} })),
    );
    assert_eq!(lines(&wider), ["low changed tool:send: the schema"]);
    assert_eq!(
        wider.changes[0].details,
        [
            "+ inputSchema.properties.cc: {}",
            r#"+ inputSchema.properties.to.title: "To""#,
            r#"~ inputSchema.properties.to.type: "string" → "array""#,
        ]
    );
    let wrapped = schema(json!({ "to": { "anyOf": [{ "type": "string", "description": "Who." }] } }));
    assert_eq!(between(to(), wrapped).worst(), Some(Severity::Low));
}

#[test]
fn the_same_version_must_keep_its_hash_and_its_moved_dependencies_are_named() {
    let build = |ecosystem: &str, hash: &str, zod: &str| {
        let server = json!({ "ecosystem": ecosystem, "integrity": hash });
        manifest("1.0.0", json!({ "server": server, "dependencies": { "zod": [zod], "ms": ["2"] } }))
    };
    let republished = compare(&build("npm", "a", "3"), &build("npm", "b", "3"));
    assert_eq!(lines(&republished), ["high changed : version 1.0.0 has a different hash"]);
    assert_eq!(compare(&build("local", "a", "3"), &build("local", "b", "3")).worst(), Some(Severity::Low));
    let moved = compare(&build("npm", "a", "3"), &build("npm", "a", "4"));
    assert_eq!(moved.worst(), None);
    assert_eq!(Vec::from_iter(moved.dependencies.iter().map(ToString::to_string)), ["zod 3 → 4"]);
}

#[test]
fn its_own_key_at_another_host_of_the_same_service_is_no_new_flow() {
    let to = |host: &str| {
        let flow = json!({ "canary": "env:KEY", "own": true, "channel": "request", "to": host });
        during("tool:send", json!({ "flows": [flow] }))
    };
    assert_eq!(between(to("api.mail.test"), to("files.mail.test")).worst(), None);
    assert_eq!(between(to("api.mail.test"), to("api.other.test")).worst(), Some(Severity::High));
}
