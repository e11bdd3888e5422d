//! What release 0.1.0 wrote, as it wrote it, and manifests that no release could have.

use std::fs;

use mcp_audit_model::manifest::store;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Output, command, fixtures, run};

/// It was "clean" with one of its three tools working.
const MANIFEST: &str = "feed/manifests/npm/orders/1.0.0.json";

fn released(line: &str) -> Output {
    run(command(&fixtures("released")).env("PATH", "").args(line.split(' ')))
}

#[test]
fn a_released_feed_verifies_and_shows_the_verdict_that_coverage_earns() {
    assert!(fs::read_to_string(fixtures("released/feed/index.json")).unwrap().contains("\"clean\""));
    let output = released("show npm:orders@1.0.0 --feed feed --key feed.pub --summary");
    assert!(output.code == 3 && output.stdout.starts_with("verified"), "{output:?}");
    assert!(output.stdout.contains("incomplete · 2 of 3 tools unseen · 0 reached · 1 worked"), "{output:?}");
}

#[test]
fn a_released_manifest_exits_as_its_coverage_earns_and_stays_as_it_is() {
    for line in ["show M --fail-on high", "policy M --format srt", "diff M M"] {
        let output = released(&line.replace('M', MANIFEST));
        assert!(output.code == 3 && format!("{output:?}").contains("tools-unseen"), "{line}: {output:?}");
    }
    let stored = fs::read_to_string(fixtures("released").join(MANIFEST)).unwrap();
    assert_eq!(released(&format!("show {MANIFEST} --json")).stdout, stored);
}

#[test]
fn every_committed_manifest_loads() {
    let files =
        walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../manifests")).into_iter().flatten();
    let manifests = files.filter(|file| file.path().extension().is_some_and(|it| it == "json"));
    let loaded: Vec<_> = manifests.map(|file| store::load(file.path()).unwrap().server).collect();
    assert_ne!(loaded, []);
}

#[test]
fn every_command_refuses_a_manifest_that_contradicts_itself() {
    let (folder, path) = (TempDir::new().unwrap(), "mcp-audit.lock/npm/orders/approved.json");
    let mut edited: Value =
        serde_json::from_slice(&fs::read(fixtures("released").join(MANIFEST)).unwrap()).unwrap();
    edited["gaps"] = json!([{ "code": "events-lost", "summary": "events were lost" }]);
    fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
    fs::write(folder.path().join(path), edited.to_string()).unwrap();
    fs::write(folder.path().join("mcp-audit.toml"), "[[server]]\ntarget = \"npm:orders\"\n").unwrap();
    for line in ["show M", "diff M M", "policy M --format srt", "report mcp-audit.lock --out site", "check"] {
        let output = run(command(folder.path()).args(line.replace('M', path).split(' ')));
        let named =
            format!("{path} contradicts itself: its status is complete, but it has the gap events-lost");
        assert!(output.code == 2 && output.stderr.contains(&named), "{line}: {output:?}");
    }
}
