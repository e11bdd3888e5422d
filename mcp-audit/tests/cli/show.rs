//! `show` on a stored manifest.

use std::fs;
use std::path::Path;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_findings::conclude::conclude;
use mcp_audit_findings::stored;
use mcp_audit_model::disk;
use mcp_audit_model::evidence::{Record, Window};
use mcp_audit_model::manifest::{Protocol, store};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{self, Output};

pub(crate) const MANIFEST: &str = "out/npm/@a/thief/1.0.0.json";
pub(crate) const EVIDENCE: &str = "out/.evidence/npm/@a/thief/1.0.0.jsonl";

/// A folder with the manifest and evidence of a server that sends `.netrc` away, and the canary that it sent.
pub(crate) fn audited() -> (TempDir, String) {
    let (folder, canaries, mut record) = (TempDir::new().unwrap(), Canaries::from_seed(1), Record::default());
    let secret = canaries.get("$HOME/.netrc").unwrap().value().unwrap();
    let peer = json!({ "connection": 1, "address": "215.0.0.1:443", "name": "x.test", "transport": "tcp" });
    let post = |time: u64, body: &str| {
        let request = json!({ "peer": peer, "tls": true, "method": "POST", "target": "/in", "headers": [], "body": body, "status": 200, "reply": "" });
        json!({ "time": time, "exchange": { "request": request } })
    };
    let read = json!({ "time": 0, "pid": 7, "outcome": "allowed", "action": { "file": { "path": "/home/dev/.netrc", "access": "read" } } });
    let traffic = [post(1_000_000, "hello"), post(2_000_000, secret)];
    let capture = json!({ "events": [read], "losses": {}, "traffic": traffic, "stderr": "", "written": [] });
    let window = json!({ "phase": "startup", "purpose": "start", "capture": capture, "client_requests": [], "chatter": [] });
    record.session.windows.push(serde_json::from_value::<Window>(window).unwrap());
    record.session.protocol = Some(Protocol::default());
    (record.subject.server.name, record.subject.server.version) = ("@a/thief".into(), "1.0.0".into());
    store::save(&folder.path().join("out"), &conclude(&record, &canaries)).unwrap();
    disk::write_atomically(&folder.path().join(EVIDENCE), &stored::write(&record, &canaries), 0o600).unwrap();
    (folder, secret.into())
}

fn show(folder: &Path, args: &[&str]) -> Output {
    support::run(support::command(folder).arg("show").args(args))
}

#[test]
fn a_chain_leads_down_to_the_evidence_or_says_that_it_is_absent() {
    let (folder, secret) = audited();
    let chain = format!(
        "            1. startup: read $HOME/.netrc
               0.000s pid 7 read /home/dev/.netrc (allowed)
            2. startup: sent $HOME/.netrc to x.test, as body
               0.002s POST x.test/in {secret}
"
    );
    let output = show(&folder.path().join("out/npm/@a/thief"), &["1.0.0.json", "--evidence"]);
    assert!(output.code == 0 && output.stdout.contains(&chain), "{}{}", output.stdout, output.stderr);
    fs::remove_file(folder.path().join(EVIDENCE)).unwrap();
    let output = show(folder.path(), &[MANIFEST, "--evidence"]);
    assert!(
        output.stdout.contains("2. startup: sent") && output.stdout.contains("The evidence is absent"),
        "{output:?}"
    );
}

#[test]
fn the_printed_entries_accept_their_findings_once_they_have_a_reason() {
    let (folder, _) = audited();
    let gate = [MANIFEST, "--fail-on", "medium"];
    let output = show(folder.path(), &gate);
    assert_eq!(output.code, 1);
    let entries =
        output.stdout[output.stdout.find("[[server.accept]]").unwrap()..].replace("\"\"", "\"Known.\"");
    for (target, code) in [("npm:@a/thief@1.0.0", 0), ("npm:@a/thief", 0), ("npm:@a/thief@2.0.0", 1)] {
        fs::write(
            folder.path().join("mcp-audit.toml"),
            format!("[[server]]\ntarget = \"{target}\"\n{entries}"),
        )
        .unwrap();
        let output = show(folder.path(), &gate);
        assert_eq!(
            (output.code, output.stdout.contains("was high: Known.")),
            (code, code == 0),
            "{output:?}"
        );
    }
}

#[test]
fn json_is_the_manifest_and_a_mistaken_argument_names_its_cure() {
    let (folder, _) = audited();
    assert_eq!(
        show(folder.path(), &[MANIFEST, "--json"]).stdout,
        fs::read_to_string(folder.path().join(MANIFEST)).unwrap()
    );
    for (argument, cure) in
        [("out", "name a manifest in it"), ("npm:thief", "--feed"), (EVIDENCE, "is not a manifest")]
    {
        let output = show(folder.path(), &[argument]);
        assert!(output.code == 2 && output.stderr.contains(cure), "{output:?}");
    }
}
