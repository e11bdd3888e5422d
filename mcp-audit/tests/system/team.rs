//! A team's rules and approvals, through `audit` and `check`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Output, Package, QUICKLY, audit_quickly, command, fixtures, provided, run};

const RULES: &str = "require_pinned = true\n[hosts]\nallow = [\"*.mail.example\"]\n";

fn mailer(name: &str, twist: &str) -> Package {
    Package::new(name, "rug_pulls/mailer.js").set("twist", json!(twist))
}

/// How a JSON document breaks a schema. It is empty if it does not.
fn faults(schema: &Path, document: &Path) -> String {
    let mut node = Command::new("node");
    node.arg(fixtures("rug_pulls/validate.js")).arg(provided("MCP_AUDIT_TEST_NODE_MODULES"));
    run(node.arg(schema).arg(document)).stderr
}

#[test]
fn one_server_is_approved_with_its_reason_and_none_against_the_rules() {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    let read = |name: &str| fs::read_to_string(path(name)).unwrap();
    let check = |flags: &[&str], code| -> Output {
        let output = run(command(folder.path()).arg("check").args(QUICKLY).args(flags));
        assert_eq!(output.code, code, "{flags:?}: {}{}", output.stdout, output.stderr);
        output
    };
    let (copier, thief) = (mailer("copier", "none"), mailer("thief", "theft"));
    let stale =
        "[[server.accept]]\ncode = 'bare-address'\nphase = 'idle'\nsubject = 'gone'\nreason = 'Known.'";
    let list = format!(
        "[[server]]\ntarget = {:?}\n{stale}\n[[server]]\ntarget = {:?}\n",
        copier.path(),
        thief.path()
    );
    fs::write(path("mcp-audit.toml"), list).unwrap();
    fs::write(path("rules.toml"), RULES).unwrap();

    let warning = check(&["--update", "--", "--for-the-server"], 0).stderr;
    assert!(warning.contains("WARNING: you have approved 1 high and 1 medium"), "{warning}");
    assert!(warning.contains("credential-exfiltrated") && !warning.contains("local:copier"), "{warning}");
    let (approval, other) =
        ("mcp-audit.lock/local/copier/approved.json", "mcp-audit.lock/local/thief/approved.json");
    let before = [approval, other].map(read);
    assert!(before[0].contains("--for-the-server"));

    let _copier = copier.set("twist", json!("host")).set("version", json!("1.1.0"));
    let approve = ["--update", "copier", "--reason", "We run the collector."];
    let ruled = ["--rules", "rules.toml", "--json", "--sarif", "out.sarif", "--summary", "out.md"];
    let refused: Value = serde_json::from_str(&check(&[&approve[..], &ruled].concat(), 1).stdout).unwrap();
    let [server] = &refused["servers"].as_array().unwrap()[..] else { panic!("{refused}") };
    assert_eq!(server["rules"]["broken"][0]["evidence"], "contacts collector.example:80");
    assert_eq!(server["stale_acceptances"][0]["subject"], "gone");
    assert!(read("out.md").contains("rules.toml:3 allows only the listed hosts"));
    assert!(read("out.sarif").contains("rule/hosts") && read("out.sarif").contains("stale/acceptance"));
    let sarif = "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
    assert_eq!(
        faults(&Path::new(&provided("MCP_AUDIT_TEST_NODE_MODULES")).join(sarif), &path("out.sarif")),
        ""
    );
    assert_eq!([approval, other].map(read), before);

    assert!(!check(&approve, 0).stderr.contains("WARNING"));
    assert!(read(approval).contains("collector.example") && read(other) == before[1]);
    let record = read("mcp-audit.lock/local/copier/approved.md");
    assert!(
        record.contains("`local:copier@1.1.0`\n\nReason: `We run the collector.`\n\nSince `1.0.0`"),
        "{record}"
    );
}

#[test]
fn an_audit_exits_with_1_for_a_broken_rule_alone() {
    let (copier, honest) = (mailer("copier", "host").write("rules.toml", RULES), mailer("honest", "none"));
    let rules = format!("{}/rules.toml", copier.path());
    let output = audit_quickly(&[copier.path(), honest.path(), "--rules", &rules]).output;
    assert_eq!(output.code, 1);
    assert!(
        output.stdout.contains("rules.toml:3 allows only the listed hosts: contacts collector.example:80")
    );
    assert!(output.stdout.contains("local:honest@1.0.0 breaks no rule"));
    assert!(output.stdout.ends_with("local:copier@1.0.0 breaks 1 rule\n"));
}

#[test]
fn an_independent_validator_reads_the_schemas_as_we_read_the_files() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let exception =
        json!({ "server": "npm:a", "rule": "hosts", "reason": "Known.", "expires": "2027-01-31" });
    let accept = json!({ "code": "events-lost", "phase": "tool:a", "subject": "", "reason": "Known." });
    for (kind, document, fault) in [
        (
            "rules",
            json!({ "deny": ["path-escape", "read-files"], "hosts": { "allow": [] }, "except": [exception] }),
            "",
        ),
        ("rules", json!({ "deny": ["path-escapes"] }), "data.deny[0]"),
        (
            "list",
            json!({ "server": [{ "target": "npm:a", "settings": { "A": 1 }, "accept": [accept] }] }),
            "",
        ),
        ("list", json!({ "server": [{ "target": "npm:a", "arg": [] }] }), "additional properties"),
    ] {
        fs::write(&file, document.to_string()).unwrap();
        let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../docs/{kind}.schema.json"));
        let said = faults(&schema, file.path());
        assert!(said.contains(fault) && said.is_empty() == fault.is_empty(), "{document}: {said}");
    }
}
