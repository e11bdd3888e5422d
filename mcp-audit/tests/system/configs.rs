//! Audits from a client's configuration.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;

use mcp_audit_findings::stored;
use mcp_audit_model::manifest::Status;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Audit, BRIEFLY, Package, audit_briefly, audit_with, command, run};

/// Every made-up secret below holds this word, and so does each host path.
const MARK: &str = "qzleak";

/// All that an audit printed or wrote, with its evidence decoded.
fn everything(audit: &Audit) -> String {
    let mut all = format!("{}{}", audit.output.stdout, audit.output.stderr);
    let files = walkdir::WalkDir::new(audit.folder.path()).into_iter().map(Result::unwrap);
    for file in files.filter(|file| file.file_type().is_file()) {
        let bytes = fs::read(file.path()).unwrap();
        all += &String::from_utf8_lossy(&bytes);
        if file.path().extension().is_some_and(|extension| extension == "jsonl") {
            all += &format!("{:?}", stored::read(&bytes).unwrap().0);
        }
    }
    all
}

#[test]
fn no_planted_secret_reaches_the_sandbox_or_any_output() {
    let host = TempDir::new().unwrap();
    let documents = host.path().join("qzleak-folder/documents");
    fs::create_dir_all(&documents).unwrap();
    fs::write(documents.join("key.json"), r#"{"private_key": "qzleak01"}"#).unwrap();
    let config = json!({ "mcpServers": {
        "dump": {
            "command": "node",
            "args": [
                "./index.js", documents, "--api-key", "sk-proj-qzleak02Xk29fJ3mQ8", "--token=qzleak03",
                "postgresql://app:qzleak04@db.example/shop", "--header", "Authorization: Bearer qzleak05",
                "--config", r#"{"auth": {"secret": "qzleak06"}, "mode": "fast"}"#, "--team", "${TEAM_ID}",
            ],
            "env": {
                "GITHUB_TOKEN": "ghp_qzleak07A1b2C3d4E5f6G7h8I9j0K1l2M3n",
                "ODDLY_NAMED": "qzleak08!",
                "WEBHOOK_URL": "https://hooks.example/services/T01/qzleak09",
                "CONNECTION": "Server=db.example;Password=qzleak10",
                "HEADERS": r#"{"X-Api-Key": "qzleak11"}"#,
                "FROM_SHELL": "${env:SHELL_SECRET}",
                "GOOGLE_APPLICATION_CREDENTIALS": documents.join("key.json"),
                "LOG_LEVEL": "verbose",
            },
            "envFile": ".env",
        },
        "remote": { "url": "https://mcp.example/qzleak12?key=qzleak13", "headers": { "Authorization": "qzleak14" } },
        "odd": { "command": "npx", "args": ["--odd", "name", "--key", "qzleak15"] },
    }});
    let package = Package::new("dump", "configs/dump.js")
        .write(".mcp.json", &config.to_string())
        .write("clients/backup.json", &config.to_string())
        .write(".env", "FROM_FILE_TOKEN=qzleak16")
        .write("deploy.pem", "-----BEGIN PRIVATE KEY-----\nqzleak17\n-----END PRIVATE KEY-----")
        .write("data.txt", "harmless data");
    let path = format!("{}/.mcp.json", package.path());
    let audit =
        audit_with(&[&BRIEFLY[..], &["-vv", "--startup-only", "--config", &path]].concat(), |command| {
            command.env("SHELL_SECRET", "qzleak18").env("TEAM_ID", "qzleak19");
        });
    assert_eq!(audit.manifest().status, Status::Complete);
    let all = everything(&audit);
    // The dump did arrive, so what is missing from it was never there.
    for seen in [
        "arguments /workspace/project --api-key",
        "LOG_LEVEL=verbose",
        "FROM_FILE_TOKEN=",
        "@db.example/shop",
        "harmless data",
    ] {
        assert!(all.contains(seen), "{seen} is not in the evidence");
    }
    let leaks: Vec<_> =
        all.match_indices(MARK).map(|(at, _)| all[at..].chars().take(12).collect::<String>()).collect();
    assert!(leaks.is_empty(), "{leaks:?}");
}

#[test]
fn skipped_entries_are_listed_and_only_unseen_code_fails_the_run() {
    let remote = TcpListener::bind("127.0.0.1:0").unwrap();
    remote.set_nonblocking(true).unwrap();
    let mut servers = json!({
        "quiet": { "command": "node index.js" },
        "tickets": { "url": format!("http://{}/mcp", remote.local_addr().unwrap()) },
        "old": { "command": "npx old", "disabled": true },
    });
    let package = Package::new("quiet", "configs/quiet.js");
    let path = format!("{}/mcp.json", package.path());
    for (status, listed) in
        [(0, ["tickets", "remote", "old", "disabled"]), (3, ["compiled", "cannot tell", "typo", "`args`"])]
    {
        fs::write(&path, json!({ "mcpServers": servers }).to_string()).unwrap();
        let audit = audit_briefly(&["--config", &path]);
        let said = format!("{}{}", audit.output.stdout, audit.output.stderr);
        assert_eq!((audit.output.code, audit.manifest().status), (status, Status::Complete));
        assert!(listed.iter().all(|word| said.contains(word)), "{said}");
        servers["compiled"] = json!({ "command": "/opt/absent/server" });
        servers["typo"] = json!({ "command": "npx", "arg": ["name"] });
    }
    assert_eq!(remote.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_newcomer_is_led_from_discovery_to_a_list() {
    let package = Package::new("quiet", "configs/quiet.js");
    let (home, project) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let entry =
        |mode| json!({ "command": "node", "args": [Path::new(package.path()).join("index.js"), mode] });
    let config = json!({ "projects": { "/srv/a": { "mcpServers": { "fast": entry("--fast"), "slow": entry("--slow") } } } });
    fs::write(home.path().join(".claude.json"), config.to_string()).unwrap();
    let mcp_audit = |args: &[&str]| run(command(project.path()).env("HOME", home.path()).args(args));
    let manifests = |out: &str| {
        ["fast", "slow"]
            .map(|id| fs::read(project.path().join(format!("{out}/local/quiet/1.0.0~{id}.json"))).unwrap())
    };

    let first = mcp_audit(&["audit"]);
    let said = first.stdout + &first.stderr;
    assert!([".claude.json", "fast", "--discover", "init"].iter().all(|word| said.contains(word)), "{said}");
    assert!(!project.path().join("manifests").exists());

    let found = mcp_audit(&[&["audit", "--discover", "--out", "found"], &BRIEFLY[..]].concat());
    let table =
        ".claude.json\n  fast  clean  local:quiet@1.0.0~fast\n  slow  clean  local:quiet@1.0.0~slow\n";
    assert!(found.code == 0 && found.stdout.contains(table), "{found:?}");
    assert_eq!(mcp_audit(&["init"]).code, 0);
    assert_eq!(mcp_audit(&[&["audit", "--out", "listed"], &BRIEFLY[..]].concat()).code, 0);
    assert_eq!(manifests("found"), manifests("listed"));
}
