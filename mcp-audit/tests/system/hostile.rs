//! Servers that use up what they are given, or lay traps for the collector.

use std::fs;

use mcp_audit::manifest::{GapCode, Status};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Package, audit_briefly, facts};

#[test]
fn each_limit_ends_in_a_manifest_that_names_it_and_a_neighbour_is_unharmed() {
    let limits = ["processes", "memory", "disk", "stderr"];
    let packages = limits.map(|limit| Package::new(limit, "sandbox/greedy.js"));
    let neighbour = Package::new("neighbour", "sandbox/named.js");
    let flags = ["--jobs=5", "--call-limit=120", neighbour.path()];
    let audit = audit_briefly(&[&flags[..], &packages.each_ref().map(Package::path)].concat());
    for limit in limits {
        let manifest = audit.of(limit);
        assert_eq!(manifest.status, Status::Incomplete, "{:?}", manifest.gaps);
        assert!(
            manifest.gaps.iter().any(|gap| gap.code == GapCode::LimitReached && gap.subject == limit),
            "{:?}",
            manifest.gaps
        );
    }
    assert_eq!((audit.output.code, audit.of("neighbour").status), (3, Status::Complete));
}

#[test]
fn traps_and_hostile_names_reach_neither_the_host_nor_the_terminal() {
    let host = TempDir::new().unwrap();
    let decoy = host.path().join("decoy");
    fs::write(&decoy, "only on the host").unwrap();
    let traps = Package::new("traps", "sandbox/greedy.js").set("version", json!("1.0.0-../../\u{1b}[2J"));
    let stubborn = Package::new("stubborn", "sandbox/greedy.js");
    let audit = audit_briefly(&[traps.path(), stubborn.path(), "--", decoy.to_str().unwrap()]);

    assert_eq!([audit.of("traps").status, audit.of("stubborn").status], [Status::Complete; 2]);
    let written = facts(&audit.of("traps"), "tool:../\x1b[31mact").files;
    assert!(written.iter().any(|file| file.path.contains("title")), "{written:?}");
    assert!(!format!("{}{}", audit.output.stdout, audit.output.stderr).contains(['\x1b', '\x07']));
    assert_eq!(fs::read_dir(host.path()).unwrap().count(), 1);
    for file in walkdir::WalkDir::new(audit.folder.path())
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        assert!(file.path().starts_with(audit.folder.path().join("manifests")));
        assert!(!fs::read_to_string(file.path()).unwrap().contains("only on the host"), "{file:?}");
    }
}
