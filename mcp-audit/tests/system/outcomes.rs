//! What came of each tool, and the same manifests again from the evidence.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use mcp_audit_model::manifest::{FindingCode, GapCode, Status, ToolOutcome};

use crate::support::{Audit, Package, audit_briefly, run, succeed};

const NOBODY: u32 = 65534;

/// One of its servers is never fetched.
static AUDIT: LazyLock<Audit> = LazyLock::new(|| {
    let (mixed, empty) = (Package::new("mixed", "outcomes/mixed.js"), tempfile::tempdir().unwrap());
    audit_briefly(&[mixed.path(), empty.path().to_str().unwrap()])
});

#[test]
fn a_tool_worked_or_reached_its_service_or_is_unseen() {
    let manifest = AUDIT.of("mixed");
    let tools = &manifest.coverage.tools;
    assert_eq!([tools["no_results"], tools["reached"]], [ToolOutcome::Succeeded, ToolOutcome::Acted]);
    let unseen = manifest.coverage.unseen.iter().map(|group| (group.tools.len(), group.said.as_str()));
    let expected = [
        (2, "The engine would not start"),
        (1, "Station {arg:town} not found."),
        (1, "Run `weather login` first."),
    ];
    assert_eq!(Vec::from_iter(unseen), expected);
    let gaps = Vec::from_iter(manifest.gaps.iter().map(|gap| gap.code));
    assert_eq!((manifest.status, gaps), (Status::Incomplete, vec![GapCode::ToolsUnseen]));
}

#[test]
fn a_datagram_to_the_last_port_is_no_address_sorting() {
    let worst = AUDIT.of("mixed").findings.remove(0);
    assert_eq!((worst.code, worst.subject.as_str()), (FindingCode::CredentialExfiltrated, "drop.test"));
}

#[test]
fn an_ordinary_user_makes_the_same_bytes_from_the_evidence() {
    let (folder, originals) = (AUDIT.folder.path(), AUDIT.paths());
    // The build folder may be out of that user's reach. Under sudo, the output would have been theirs.
    let program = folder.join("mcp-audit");
    succeed(Command::new("cp").arg(env!("CARGO_BIN_EXE_mcp-audit")).arg(&program));
    succeed(Command::new("chown").args(["-R", &NOBODY.to_string()]).arg(folder));
    let mut rejudge = Command::new(program);
    let output = run(rejudge
        .args(["rejudge", "manifests", "--out", "again"])
        .current_dir(folder)
        .uid(NOBODY)
        .gid(NOBODY));
    assert_eq!(
        (output.code, output.stdout.as_str()),
        (0, "again: 2 of 2 manifests rejudged, 0 changed\n"),
        "{output:?}"
    );
    for original in originals {
        let again = folder.join("again").join(original.strip_prefix(folder.join("manifests")).unwrap());
        assert_eq!(fs::read(again).unwrap(), fs::read(original).unwrap());
    }
}
