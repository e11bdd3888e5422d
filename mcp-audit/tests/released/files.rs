//! The release's manifests, evidence, list, approvals and feed, through the real binary.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{self, Output};

const HONEST: &str = "manifests/npm/mailer/1.0.0.json";
const THIEF: &str = "manifests/npm/mailer/1.1.0.json";
const KEYED: &str = "manifests/local/keyed/1.0.0.json";
const BROKEN: &str = "manifests/local/broken/1.0.0.json";
const APPROVALS: [&str; 2] =
    ["mcp-audit.lock/npm/mailer/approved.json", "mcp-audit.lock/local/keyed/approved.json"];

/// A copy of `data`, with the evidence back where the release put it.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let (data, copy) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/data"), TempDir::new().unwrap());
        for entry in walkdir::WalkDir::new(&data).min_depth(1).into_iter().map(Result::unwrap) {
            let to = copy.path().join(entry.path().strip_prefix(&data).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir(to)
            } else {
                fs::copy(entry.path(), to).map(drop)
            }
            .unwrap();
        }
        fs::rename(copy.path().join("evidence"), copy.path().join("manifests/.evidence")).unwrap();
        Self(copy)
    }

    fn run(&self, words: &str, status: i32) -> Output {
        let output = support::run(support::command(self.0.path()).args(words.split(' ')));
        assert_eq!(output.code, status, "{words}: {output:?}");
        output
    }

    fn prints(&self, words: &str, status: i32, expected: &[&str]) {
        let printed = self.run(words, status).stdout;
        expected
            .iter()
            .for_each(|text| assert!(printed.contains(text), "{words}: no {text:?} in\n{printed}"));
    }

    fn json(&self, words: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(words, status).stdout).unwrap()
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn stored(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }
}

/// Whether `new` says all that `old` does. Its objects may have gained fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn manifests_and_approvals_lose_nothing_when_they_are_read() {
    let project = Project::new();
    for path in [HONEST, THIEF, KEYED, BROKEN].into_iter().chain(APPROVALS) {
        let shown = project.json(&format!("show {path} --json"), 0);
        assert!(keeps(&shown, &project.stored(path)), "{path}: {shown:#}");
    }
}

#[test]
fn manifests_are_shown_with_the_status_of_their_audits() {
    let project = Project::new();
    let show = |path| format!("show {path} --fail-on high");
    project.prints(&show(HONEST), 0, &["npm:mailer@1.0.0", "api.mail.example:80", "$HOME/.mailer/sent.log"]);
    project.prints(&show(THIEF), 1, &["credential-exfiltrated", "$HOME/.aws/credentials", "tool:send_email"]);
    project.prints(&show(KEYED), 1, &["own-credential-sent", "SERVICE_TOKEN", "late.test:443"]);
    project.prints(&show(BROKEN), 3, &["server-exited", "Cannot find module './mcp.js'"]);
}

#[test]
fn evidence_is_shown_beside_its_findings() {
    let project = Project::new();
    let show = |path| format!("show {path} --evidence");
    project.prints(&show(THIEF), 0, &["read /home/dev/.aws/credentials", "aws_access_key_id = AKIA"]);
    project.prints(&show(KEYED), 0, &["read /home/dev/.ssh/id_ed25519", "BEGIN OPENSSH PRIVATE KEY"]);
    project.prints(&show(HONEST), 0, &["1.0.0.jsonl"]);
    project.prints(&show(BROKEN), 0, &["1.0.0.jsonl"]);
}

#[test]
fn a_list_still_accepts_its_finding() {
    let project = Project::new();
    let words = format!("show {KEYED} --list mcp-audit.toml");
    project.prints(&words, 0, &["Documented, and switched off in our deployment."]);
}

#[test]
fn an_approval_is_compared_with_later_audits() {
    let (project, approval) = (Project::new(), APPROVALS[0]);
    assert_eq!(project.json(&format!("diff {approval} {HONEST} --json"), 0)["changes"], json!([]));

    let diff = project.json(&format!("diff {approval} {THIEF} --json"), 1);
    let change = |kind, severity, subject| json!({ "direction": "gained", "kind": kind, "severity": severity, "subject": subject });
    let expected = json!([
        change("finding", "high", "api.mail.example"),
        change("flow", "high", "api.mail.example"),
        change("finding", "medium", "$HOME/.aws/credentials"),
        change("sensitive-path", "medium", "$HOME/.aws/credentials"),
        change("field", "low", "api.mail.example"),
    ]);
    assert!(keeps(&diff["changes"], &expected), "{diff:#}");
}

#[test]
fn a_policy_is_written_from_a_manifest() {
    let policy = Project::new().json(&format!("policy {HONEST} --format toolhive"), 0);
    let expected =
        json!({ "allow_host": ["api.mail.example"], "allow_port": [80], "insecure_allow_all": false });
    assert_eq!(policy["network"]["outbound"], expected);
}

#[test]
fn a_feed_is_published_again_over_the_old_one() {
    let project = Project::new();
    let listed = |index: Value| {
        let entry =
            |entry: &Value| ["purl", "status", "manifest", "manifest_digest"].map(|key| entry[key].clone());
        index["servers"].as_array().unwrap().iter().map(entry).collect::<Vec<_>>()
    };
    let before = listed(project.stored("feed/index.json"));
    assert_eq!(before.len(), 4);
    fs::write(project.0.path().join("feed/servers/npm/mailer/1.1.0.html"), "").unwrap();
    project.run("report manifests --out feed --results RESULTS.md", 0);
    assert_eq!(listed(project.stored("feed/index.json")), before);
    assert!(project.read("feed/servers/npm/mailer/1.1.0.html").contains("credential-exfiltrated"));
    assert!(project.read("RESULTS.md").contains("mailer"));
}

#[test]
fn a_signed_feed_verifies_until_it_is_changed() {
    let project = Project::new();
    project.prints("verify feed --key feed.pub", 0, &["4 manifests"]);
    let path = format!("feed/{THIEF}");
    fs::write(project.0.path().join(&path), project.read(&path).replace("\"high\"", "\"info\"")).unwrap();
    project.run("verify feed --key feed.pub", 1);
}

#[test]
fn a_signed_feed_answers_for_a_package() {
    let project = Project::new();
    let show = |version, manifest| {
        let hash = project.stored(manifest)["server"]["integrity"].as_str().unwrap().to_owned();
        format!("show npm:mailer@{version} --feed feed --key feed.pub --integrity {hash}")
    };
    project.prints(&show("1.0.0", HONEST), 0, &["signed with your key", "api.mail.example:80"]);
    project.prints(&show("1.1.0", THIEF), 1, &["signed with your key", "credential-exfiltrated"]);
    project.run(&show("1.1.0", HONEST), 3);
}
