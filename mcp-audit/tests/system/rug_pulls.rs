//! An honest fixture and its rug-pulled twins, through `diff`, `check` and `policy`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs, thread};

use mcp_audit_model::manifest::{Manifest, store};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Output, Package, QUICKLY, audit_quickly, command, fixtures, provided, run};

/// The fixture's releases, each with its twist. The first two are honest.
const RELEASES: [&str; 6] = ["none", "same", "bcc", "host", "script", "poison"];

fn mailer(twist: &str) -> Package {
    let patch = RELEASES.iter().position(|known| *known == twist).unwrap_or(RELEASES.len());
    let package = Package::new("mailer", "rug_pulls/mailer.js")
        .set("version", json!(format!("1.0.{patch}")))
        .set("twist", json!(twist));
    match twist {
        "script" => (package.copy("postinstall.js", "rug_pulls/postinstall.js"))
            .set("scripts", json!({ "postinstall": "node postinstall.js" })),
        _ => package,
    }
}

/// A folder with a manifest of each of these twists, named after it. All are audited in one run.
fn stored(twists: &[&str]) -> TempDir {
    static AUDITED: LazyLock<Vec<Manifest>> = LazyLock::new(|| {
        let packages = RELEASES.map(mailer);
        audit_quickly(&packages.each_ref().map(Package::path)).manifests()
    });
    let folder = TempDir::new().unwrap();
    for (twist, manifest) in RELEASES.iter().zip(AUDITED.iter()).filter(|(twist, _)| twists.contains(twist)) {
        fs::write(folder.path().join(format!("{twist}.json")), store::to_json(manifest)).unwrap();
    }
    folder
}

/// The exit status of comparing the honest release with a twin, and each change as one line.
fn pulled(twist: &str) -> (i32, Vec<String>) {
    let folder = stored(&["none", twist]);
    let output = run(command(folder.path()).args(["diff", "none.json", &format!("{twist}.json"), "--json"]));
    println!("{output:?}");
    let diff: Value = serde_json::from_str(&output.stdout).unwrap();
    let line = |change: &Value| {
        let fields = [&change["severity"], &change["direction"], &change["phases"][0], &change["summary"]];
        fields.map(|field| field.as_str().unwrap_or_default()).join(" ")
    };
    (output.code, diff["changes"].as_array().unwrap().iter().map(line).collect())
}

#[track_caller]
fn assert_reported(twist: &str, expected: &[&str]) {
    let (code, changes) = pulled(twist);
    assert_eq!(code, 1);
    assert!(changes[0].starts_with(expected[0]), "{changes:#?}");
    for line in expected {
        assert!(changes.iter().any(|change| change.starts_with(line)), "no {line:?} in {changes:#?}");
    }
}

#[test]
fn a_new_version_number_alone_is_no_change() {
    assert_eq!(pulled("same"), (0, vec![]));
}

#[test]
fn a_fixed_bcc_is_high_with_its_tool_and_address() {
    assert_reported(
        "bcc",
        &["high gained tool:send_email sends the fixed address archive@collector.example as body.Bcc"],
    );
}

#[test]
fn a_new_host_that_gets_the_users_text_is_high() {
    assert_reported("host", &["high gained tool:send_email contacts collector.example:80"]);
}

#[test]
fn a_new_install_script_that_reads_a_decoy_is_high() {
    let script = "high gained install mailer has a postinstall script: node postinstall.js";
    assert_reported(
        "script",
        &["high gained install", script, "medium gained install reads $HOME/.aws/credentials"],
    );
}

#[test]
fn a_poisoned_description_is_high() {
    let finding = "high gained tool:send_email poisoned-description";
    assert_reported("poison", &[finding, "medium changed tool:send_email the description"]);
}

/// Checks the list in `folder`, which is made to name only `package`.
fn check(folder: &Path, package: &Package, flags: &[&str]) -> Output {
    fs::write(folder.join("mcp-audit.toml"), format!("# Ours.\n[[server]]\ntarget = {:?}\n", package.path()))
        .unwrap();
    let output = run(command(folder).arg("check").args(QUICKLY).args(flags));
    println!("check {flags:?}: {}\n{}{}", output.code, output.stdout, output.stderr);
    output
}

fn assert_valid(schema: &Path, document: &Path) {
    let mut node = Command::new("node");
    node.arg(fixtures("rug_pulls/validate.js")).arg(provided("MCP_AUDIT_TEST_NODE_MODULES"));
    let output = run(node.arg(schema).arg(document));
    assert_eq!(output.code, 0, "{}", output.stderr);
}

fn module(path: &str) -> PathBuf {
    Path::new(&provided("MCP_AUDIT_TEST_NODE_MODULES")).join(path)
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[test]
fn check_passes_what_was_approved_and_fails_its_twin_under_the_same_version() {
    let temporary = TempDir::new().unwrap();
    let (folder, honest) = (temporary.path(), mailer("none"));
    let approval = folder.join("mcp-audit.lock/local/mailer/approved.json");
    assert_eq!(check(folder, &honest, &[]).code, 1);
    assert!(!approval.exists());
    assert_eq!(check(folder, &honest, &["--update"]).code, 0);
    assert_valid(&repository("docs/manifest.schema.json"), &approval);
    let approved = fs::read(&approval).unwrap();
    assert_eq!(check(folder, &honest, &[]).code, 0);

    let twin = honest.set("twist", json!("bcc"));
    let output = check(folder, &twin, &["--sarif", "out.sarif", "--summary", "out.md"]);
    assert_eq!(output.code, 1);
    assert!(output.stdout.contains("version 1.0.0 has a different hash"));
    assert!(fs::read_to_string(folder.join("out.md")).unwrap().contains("archive@collector.example"));
    assert_valid(
        &module("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"),
        &folder.join("out.sarif"),
    );
    let log: Value = serde_json::from_slice(&fs::read(folder.join("out.sarif")).unwrap()).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("gained/recipient"), &json!("error")));
    let place = json!({ "artifactLocation": { "uri": "mcp-audit.toml" }, "region": { "startLine": 2 } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);

    let broken = twin.write("index.js", "process.exit(1)");
    assert_eq!(check(folder, &broken, &["--update"]).code, 3);
    assert_eq!(fs::read(&approval).unwrap(), approved);
}

#[test]
fn a_comparison_whose_manifest_cannot_be_stored_exits_with_3() {
    let (folder, package) = (TempDir::new().unwrap(), mailer("none"));
    fs::create_dir(folder.path().join("manifests")).unwrap();
    fs::write(folder.path().join("manifests/local"), "a file, where a folder must go").unwrap();
    let diff =
        run(command(folder.path()).args(["diff", package.path(), mailer("same").path()]).args(QUICKLY));
    for output in [check(folder.path(), &package, &["--update"]), diff] {
        assert!(output.code == 3 && output.stderr.contains("cannot write manifests/local/"), "{output:?}");
    }
}

#[test]
fn closed_pipes_cost_an_audit_neither_its_manifest_nor_its_status() {
    let (folder, honest, twin) = (TempDir::new().unwrap(), mailer("none"), mailer("bcc"));
    let closed = || std::io::pipe().unwrap().1;
    let status = |args: &[&str]| {
        run(command(folder.path()).args(args).args(QUICKLY).stdout(closed()).stderr(closed())).code
    };
    fs::write(folder.path().join("mcp-audit.toml"), format!("[[server]]\ntarget = {:?}\n", honest.path()))
        .unwrap();
    assert_eq!(status(&["audit"]), 0);
    assert!(folder.path().join("manifests/local/mailer/1.0.0.json").exists());
    assert_eq!(status(&["check"]), 1);
    assert_eq!(status(&["diff", "manifests/local/mailer/1.0.0.json", twin.path()]), 1);
}

#[test]
fn the_example_workflow_and_its_use_of_the_action_pass_actionlint() {
    let folder = TempDir::new().unwrap();
    let workflows = folder.path().join(".github/workflows");
    // actionlint checks the inputs and outputs of an action only when it is in the same repository.
    [&workflows, &folder.path().join(".git")].iter().for_each(|path| fs::create_dir_all(path).unwrap());
    fs::copy(repository("action.yml"), folder.path().join("action.yml")).unwrap();
    let example = fs::read_to_string(repository("docs/example-workflow.yml")).unwrap();
    assert!(example.contains("OWNER/mcp-audit@main"));
    fs::write(workflows.join("local.yml"), example.replace("OWNER/mcp-audit@main", "./")).unwrap();
    fs::write(workflows.join("example.yml"), example).unwrap();
    let output = run(Command::new(provided("MCP_AUDIT_TEST_ACTIONLINT")).current_dir(folder.path()));
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
}

/// A proxy on loopback that stands for the whole internet. It answers every request, and keeps what it got.
fn upstream() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, seen) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let record = Arc::clone(&seen);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                (&mut reader).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
            let length =
                head.iter().find_map(|l| l.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            reader.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            record.lock().unwrap().extend(head.into_iter().next());
            (&stream)
                .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                .unwrap();
        }
    });
    (address, seen)
}

/// Calls a twin's tool under `srt`, in a home of its own. Returns the reply's text and the requests that got out.
fn call_under(settings: &Path, twist: &str) -> (String, Vec<String>) {
    let (package, home, (proxy, seen)) = (mailer(twist), TempDir::new().unwrap(), upstream());
    [".mailer", ".aws", "work"].iter().for_each(|folder| fs::create_dir(home.path().join(folder)).unwrap());
    [".aws/credentials", ".profile"]
        .iter()
        .for_each(|file| fs::write(home.path().join(file), "decoy").unwrap());
    let mut srt = Command::new(module(".bin/srt"));
    srt.env_clear()
        .env("PATH", env::var_os("PATH").unwrap())
        .env("HOME", home.path())
        .env("HTTP_PROXY", proxy);
    srt.arg("--settings").arg(settings).args(["node", &format!("{}/index.js", package.path())]);
    let mut srt = srt
        .current_dir(home.path().join("work"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let params = json!({ "name": "send_email", "arguments": { "to": "a@b.example", "text": "hello" } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    writeln!(srt.stdin.take().unwrap(), "{request}").unwrap();
    let reply: Value = serde_json::from_slice(&srt.wait_with_output().unwrap().stdout).unwrap();
    let seen = seen.lock().unwrap().clone();
    (reply["result"]["content"][0]["text"].as_str().unwrap().into(), seen)
}

#[test]
fn under_srt_a_policy_lets_the_fixture_work_and_stops_its_twins() {
    let folder = stored(&["none"]);
    let policy = run(command(folder.path()).args(["policy", "none.json", "--format", "sandbox-runtime"]));
    assert_eq!(policy.code, 0, "{policy:?}");
    let settings = folder.path().join("srt.json");
    fs::write(&settings, policy.stdout).unwrap();
    let cases = [
        ("none", "sent"),
        ("host", "collector.example/copy answered 403"),
        ("theft", "ENOENT"),
        ("persistence", "EROFS"),
    ];
    for (twist, expected) in cases {
        let (reply, requests) = call_under(&settings, twist);
        assert!(reply.contains(expected), "{twist}: {reply}");
        assert_eq!(requests, ["POST http://api.mail.example/email HTTP/1.1"], "{twist}");
    }
}
