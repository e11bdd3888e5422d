//! `diff`, `policy` and `schema` on stored manifests.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// An unprivileged user's id.
#[cfg(target_os = "linux")]
const NOBODY: u32 = 65534;

/// A folder that anyone can read, with two releases of one server and a failed audit of it.
struct Stored(TempDir);

impl Stored {
    fn new() -> Self {
        let stored = Self(TempDir::new().unwrap());
        let release = |version: &str, status: &str, hosts: &[&str]| {
            let network: Vec<_> = hosts.iter().map(|host| json!({ "host": host, "port": 443 })).collect();
            json!({
                "schema": 1,
                "server": { "ecosystem": "npm", "name": "mailer", "version": version },
                "status": status,
                "phases": { "tool:send": { "network": network } },
            })
        };
        let files = [
            ("old.json", release("1.0.0", "complete", &["api.test"])),
            ("new.json", release("1.0.1", "complete", &["api.test", "new.test"])),
            ("failed.json", release("1.0.2", "failed", &[])),
            ("future.json", json!({ "schema": 99 })),
        ];
        files
            .iter()
            .for_each(|(name, file)| fs::write(stored.0.path().join(name), file.to_string()).unwrap());
        stored
    }

    /// The exit status, stdout and stderr of a command, which is never run as root.
    fn run(&self, line: &str) -> (i32, String, String) {
        let output = self.command().args(line.split(' ')).current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    fn command(&self) -> Command {
        let binary = env!("CARGO_BIN_EXE_mcp-audit");
        #[cfg(target_os = "linux")]
        if nix::unistd::geteuid().is_root() {
            use std::os::unix::{fs::PermissionsExt, process::CommandExt};
            // The build folder may be closed to that user. A copy made here would be busy while tests fork.
            let copy = self.0.path().join("mcp-audit");
            assert!(copy.exists() || Command::new("cp").arg(binary).arg(&copy).status().unwrap().success());
            fs::set_permissions(self.0.path(), fs::Permissions::from_mode(0o755)).unwrap();
            let mut command = Command::new(copy);
            command.uid(NOBODY).gid(NOBODY);
            return command;
        }
        Command::new(binary)
    }
}

#[test]
fn diff_exits_by_what_was_gained_and_what_was_seen() {
    let stored = Stored::new();
    let cases = [
        ("diff old.json old.json", 0, "no change in behaviour"),
        ("diff old.json new.json", 1, "medium  gained   tool:send  contacts new.test:443"),
        ("diff old.json new.json --fail-on high", 0, "1 medium"),
        ("diff new.json old.json", 0, "low     lost     tool:send  contacts new.test:443"),
        ("diff old.json failed.json", 3, "unknown  tool:send  contacts api.test:443"),
        ("diff failed.json old.json", 3, "the audit of 1.0.2 failed"),
        (
            "diff old.json new.json --format markdown",
            1,
            "- **medium**, gained in `tool:send`: `contacts new.test:443`",
        ),
    ];
    for (line, status, text) in cases {
        let (code, stdout, stderr) = stored.run(line);
        assert_eq!((code, stderr.as_str()), (status, ""), "{line}");
        assert!(stdout.contains(text), "{line}: {stdout}");
    }
    let diff: Value = serde_json::from_str(&stored.run("diff old.json new.json --json").1).unwrap();
    let gained = json!({
        "direction": "gained", "severity": "medium", "kind": "host", "phases": ["tool:send"],
        "subject": "new.test", "summary": "contacts new.test:443",
    });
    assert_eq!(diff["changes"], json!([gained]));
}

#[test]
fn policy_prints_a_policy_unless_the_audit_failed() {
    let stored = Stored::new();
    let (code, stdout, stderr) = stored.run("policy old.json --format docker --allow-host docs.test");
    assert_eq!((code, stdout.as_str()), (0, "run:\n  allowHosts:\n  - api.test:443\n  - docs.test:443\n"));
    assert!(stderr.contains("--block-network"), "{stderr}");
    let (code, stdout, _) = stored.run("policy failed.json --format toolhive");
    assert_eq!((code, stdout.as_str()), (3, ""));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let stored = Stored::new();
    let cases = [
        ("diff old.json future.json", "future.json has schema 99, and this mcp-audit reads up to 1; upgrade"),
        ("policy future.json --format docker", "has schema 99"),
        ("diff old.json missing.json", "cannot read missing.json"),
        ("policy old.json --format docker --allow-host *", "such as api.example.com:8443"),
        ("history ./", "has no releases"),
        ("history npm:mailer --last 0", "--last"),
        ("check", "mcp-audit.toml"),
    ];
    for (line, cause) in cases {
        let (code, stdout, stderr) = stored.run(line);
        assert_eq!((code, stdout.as_str()), (2, ""), "{line}");
        assert!(stderr.contains(cause), "{line}: {stderr}");
    }
}

#[test]
fn the_committed_schema_is_current() {
    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/manifest.schema.json");
    let generated = Command::new(env!("CARGO_BIN_EXE_mcp-audit")).arg("schema").output().unwrap();
    assert!(
        fs::read(committed).unwrap() == generated.stdout,
        "the manifest's types changed; run `cargo run -q --bin mcp-audit schema > docs/manifest.schema.json`"
    );
}
