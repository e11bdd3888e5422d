//! Servers that use up what they are given, or lay traps for the collector.

use std::fs;

use mcp_audit_model::manifest::{Gap, GapCode, Manifest, Status};
use serde_json::json;
use tempfile::TempDir;

use crate::sandbox::{gap_codes, runtimes};
use crate::support::{Package, QUICKLY, audit_quickly, audit_with, build_image, facts, provided};

/// Audits a greedy server for each pair of a name and the subject of its gap, beside an honest one.
fn assert_limited(limits: &[(&str, &str)], flags: &[String]) {
    let packages: Vec<_> = limits.iter().map(|(name, _)| Package::new(name, "sandbox/greedy.js")).collect();
    let neighbour = Package::new("neighbour", "sandbox/named.js");
    let audit = audit_with(&QUICKLY, |command| {
        command.args(flags).args(["--jobs=8", "--call-limit=120", neighbour.path()]);
        command.args(packages.iter().map(Package::path));
    });
    for (name, subject) in limits {
        let Manifest { status, gaps, .. } = audit.of(name);
        let is_named = |gap: &Gap| gap.code == GapCode::LimitReached && gap.subject.contains(subject);
        assert!(status == Status::Incomplete && gaps.iter().any(is_named), "{name}: {gaps:?}");
    }
    let neighbour = audit.of("neighbour");
    assert_eq!((audit.output.code, neighbour.status), (3, Status::Complete));
    assert_eq!(facts(&neighbour, "tool:act").network.first().unwrap().host, "call.neighbour.test");
}

#[test]
fn using_up_the_sandbox_is_said_and_a_neighbour_is_unharmed() {
    let [embedded, docker] = runtimes();
    assert_limited(&["processes", "memory", "disk"].map(|name| (name, name)), &embedded);
    assert_limited(&["processes", "memory"].map(|name| (name, name)), &docker);
}

#[test]
fn floods_and_a_bomb_are_said_and_a_neighbour_is_unharmed() {
    let limits =
        [("stderr", "stderr"), ("lookups", ""), ("connections", "connections"), ("bomb", "decoding")];
    assert_limited(&limits, &[]);
}

#[test]
fn an_image_that_fills_the_engines_disk_is_stopped() {
    let recipe = format!(
        "FROM {}\nCOPY . /srv\nVOLUME /volume\nCMD [\"node\", \"/srv/index.js\"]\n",
        provided("MCP_AUDIT_TEST_IMAGE")
    );
    let package = Package::new("layer", "sandbox/greedy.js").write("Dockerfile", &recipe);
    build_image(&["--tag=layer:1", package.path()]);
    let Manifest { status, gaps, .. } = audit_quickly(&["oci:layer:1", "--call-limit=120"]).manifest();
    assert!(
        status == Status::Failed && gaps.first().unwrap().summary.contains("more than 2 GiB"),
        "{gaps:?}"
    );
}

#[test]
fn traps_and_hostile_names_reach_neither_the_host_nor_the_terminal() {
    let host = TempDir::new().unwrap();
    let decoy = host.path().join("decoy");
    fs::write(&decoy, "only on the host").unwrap();
    let traps = Package::new("traps", "sandbox/greedy.js").set("version", json!("1.0.0-../../\u{1b}[2J"));
    let stubborn = Package::new("stubborn", "sandbox/greedy.js");
    let climber = Package::new("../../\u{1b}[2Jclimber", "sandbox/named.js")
        .write("index.js", "require('./mcp.js').serve();");
    let garbled = Package::new("garbled", "sandbox/named.js");
    let description = b"{\"name\": \"garbled\xff\", \"version\": \"1.0.0-\xfe/..\", \"main\": \"mcp.js\"}";
    fs::write(format!("{}/package.json", garbled.path()), description).unwrap();
    let audit = audit_quickly(&[
        traps.path(),
        stubborn.path(),
        climber.path(),
        garbled.path(),
        "--",
        decoy.to_str().unwrap(),
    ]);

    assert_eq!([audit.of("traps").status, audit.of("stubborn").status], [Status::Complete; 2]);
    assert_eq!(audit.manifests().len(), 4);
    // Node itself refuses to load that one.
    let garbled = audit.manifests().into_iter().find(|it| it.server.version == "1.0.0-\u{fffd}/..").unwrap();
    assert_eq!((garbled.status, gap_codes(&garbled)), (Status::Failed, vec![GapCode::ServerExited]));
    assert!(audit.of("traps").coverage.tools.contains_key("../\x1b[31mact\u{fffd}"));
    let written = Vec::from_iter(audit.of("traps").phases.into_values().flat_map(|facts| facts.files));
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
