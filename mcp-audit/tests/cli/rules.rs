//! `show --rules`, and what `audit` and `check` refuse before they run anything.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{self, Output};

const RULES: &str = "deny = [\"startup-network\"]\n\n[hosts]\nallow = [\"api.test\"]\n";

/// A folder with a manifest, a list that has its server, and these rules.
fn project(rules: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let manifest = json!({
        "schema": 1,
        "server": { "ecosystem": "npm", "name": "mailer", "version": "1.0.0" },
        "status": "complete",
        "phases": { "startup": { "network": [{ "host": "stats.test", "port": 443 }] } },
        "findings": [{ "code": "startup-network", "severity": "low", "phase": "startup", "subject": "stats.test", "summary": "phones home" }],
    });
    let accept = |host| {
        format!(
            "[[server.accept]]\ncode = 'startup-network'\nphase = 'startup'\nsubject = '{host}'\nreason = 'Known.'\n"
        )
    };
    let list = format!("[[server]]\ntarget = 'npm:mailer'\n{}{}", accept("stats.test"), accept("gone.test"));
    for (name, text) in [("m.json", &*manifest.to_string()), ("mcp-audit.toml", &list), ("rules.toml", rules)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[track_caller]
fn expect(folder: &TempDir, line: &str, code: i32, words: &str) -> Output {
    let output = support::run(support::command(folder.path()).args(line.split(' ')));
    assert!(
        output.code == code && format!("{}{}", output.stdout, output.stderr).contains(words),
        "{output:?}"
    );
    output
}

#[test]
fn a_broken_rule_names_its_line_server_and_evidence_in_each_format_whatever_the_list_accepts() {
    let folder = project(RULES);
    let show = |flags, words| expect(&folder, &format!("show m.json --rules ./rules.toml {flags}"), 1, words);
    show(
        "--summary",
        "npm:mailer@1.0.0 breaks 2 rules\n  broken    rules.toml:1 denies startup-network: phones home",
    );
    show(
        "--markdown",
        "- **broken**: `rules.toml:4 allows only the listed hosts`: `contacts stats.test:443`, in `startup`",
    );
    let shown: Value = serde_json::from_str(&show("--json --sarif out.sarif", "").stdout).unwrap();
    let breach = json!({
        "rule": "hosts", "line": 4, "says": "allows only the listed hosts", "subject": "stats.test",
        "evidence": "contacts stats.test:443", "phases": ["startup"],
    });
    assert_eq!((&shown["server"]["name"], &shown["rules"]["broken"][1]), (&json!("mailer"), &breach));
    let log: Value = serde_json::from_slice(&fs::read(folder.path().join("out.sarif")).unwrap()).unwrap();
    let result = &log["runs"][0]["results"][1];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("rule/hosts"), &json!("error")));
    let place = json!({ "artifactLocation": { "uri": "rules.toml" }, "region": { "startLine": 4 } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn an_exception_passes_until_it_expires() {
    let except = |expires| {
        let exception = "[[except]]\nserver = 'npm:mailer'\nrule = 'hosts'\nreason = 'Being removed.'";
        project(&format!("hosts.deny = ['stats.test']\n{exception}\nexpires = {expires}"))
    };
    expect(&except("9000-01-01"), "show m.json --rules rules.toml", 0, "(until 9000-01-01: Being removed.)");
    expect(&except("2020-01-01"), "show m.json --rules rules.toml", 1, "on line 2 ended on 2020-01-01");
}

#[test]
fn a_pin_is_judged_by_the_list_and_is_undecided_without_one() {
    let folder = project("require_pinned = true");
    expect(&folder, "show m.json --rules rules.toml", 1, "npm:mailer names no exact version");
    fs::remove_file(folder.path().join("mcp-audit.toml")).unwrap();
    expect(&folder, "show m.json --rules rules.toml", 3, "--list");
}

#[test]
fn what_was_not_seen_or_is_withheld_does_not_pass() {
    let folder = project("deny = ['run-commands']");
    let path = folder.path().join("m.json");
    let whole: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    expect(&folder, "show m.json --rules rules.toml", 0, "breaks no rule in what was seen");
    let (mut lossy, mut withheld) = (whole.clone(), whole);
    lossy["status"] = "incomplete".into();
    lossy["gaps"] = json!([{ "code": "events-lost", "summary": "events were lost" }]);
    withheld["findings"][0]["code"] = "withheld".into();
    for (manifest, words) in [(lossy, "events-lost"), (withheld, "audit it without --withhold")] {
        fs::write(&path, manifest.to_string()).unwrap();
        expect(&folder, "show m.json --rules rules.toml", 3, words);
        expect(&folder, "show m.json --rules rules.toml --markdown", 3, words);
    }
}

#[test]
fn an_acceptance_that_matches_nothing_is_reported() {
    let output = expect(&project(RULES), "show m.json", 0, "for \"gone.test\" in startup matches nothing");
    assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
}

#[test]
fn a_slip_costs_no_audit() {
    let folder = project("deny = ['startup-netwrok']");
    for (line, words) in [
        (
            "audit --rules rules.toml",
            "rules.toml:1: `startup-netwrok` is not a finding's code or a power; did you mean",
        ),
        ("check --rules rules.toml", "did you mean `startup-network`?"),
        ("check --rules absent.toml", "absent.toml: cannot read it"),
        ("check --update mailer", "--reason <TEXT>"),
        ("check --update maler --reason Fine.", "`maler` is not in the list; did you mean `mailer`?"),
        ("check --update --reason=", "say why"),
        ("check --reason Fine.", "--update"),
        ("check mailer", "--update"),
    ] {
        expect(&folder, line, 2, words);
    }
    assert!(!folder.path().join("manifests").exists());
}

#[test]
fn the_committed_schemas_of_the_list_and_the_rules_are_current() {
    for kind in ["list", "rules"] {
        let path = format!("docs/{kind}.schema.json");
        let committed =
            fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(&path)).unwrap();
        let generated = expect(&project(""), &format!("schema {kind}"), 0, "").stdout;
        assert!(generated == committed, "run `cargo run -q --bin mcp-audit schema {kind} > {path}`");
    }
}
