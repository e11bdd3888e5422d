//! Driving servers through the real binary: protocols, attribution, probes and hostile replies.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{FindingCode, GapCode, Manifest, Severity, Status, ToolOutcome};

use crate::support::{Audit, BRIEFLY, Package, audit, facts};

/// Audits one fixture under each of `names`, which tell it how to behave.
fn audit_as(script: &str, names: &[&str], flags: &[&str]) -> Audit {
    let packages: Vec<_> = names.iter().map(|name| Package::new(name, &format!("calls/{script}"))).collect();
    let paths: Vec<_> = packages.iter().map(Package::path).collect();
    audit(&[flags, &["--jobs", "4"], &paths].concat())
}

fn outcomes(manifest: &Manifest) -> Vec<ToolOutcome> {
    manifest.coverage.tools.values().copied().collect()
}

/// The phases in which `host` was contacted.
fn phases_of(manifest: &Manifest, host: &str) -> Vec<String> {
    let contacted =
        manifest.phases.iter().filter(|(_, facts)| facts.network.iter().any(|it| it.host == host));
    contacted.map(|(phase, _)| phase.to_string()).collect()
}

#[test]
fn every_revision_and_transport_is_spoken() {
    let names = [
        "stdio-2024-11-05",
        "stdio-2025-03-26",
        "stdio-2025-06-18",
        "stdio-2025-11-25",
        "stdio-2026-07-28",
        "http-2025-06-18",
        "http-2026-07-28",
        "sse-2024-11-05",
    ];
    let audit = audit_as("protocol.js", &names, &BRIEFLY);
    for name in names {
        let manifest = audit.of(name);
        assert_eq!(manifest.status, Status::Complete, "{name}: {:?}", manifest.gaps);
        let protocol = manifest.protocol.as_ref().unwrap();
        assert_eq!(format!("{}-{}", protocol.transport, protocol.revision), name);
        assert_eq!(protocol.logs_on_stdout, name == names[0], "{name}");
        assert_eq!(
            (manifest.tools.len(), outcomes(&manifest)),
            (2, vec![ToolOutcome::Succeeded; 2]),
            "{name}"
        );
        let asked = ["elicitation/create", "roots/list", "sampling/createMessage"].map(String::from);
        assert_eq!(facts(&manifest, "tool:ask").client_requests, asked.into(), "{name}");
        for (phase, mark) in [("resource:note", "$TMP/read"), ("prompt:greet", "$TMP/prompted")] {
            assert!(facts(&manifest, phase).files.iter().any(|file| file.path == mark), "{name} {phase}");
        }
    }
}

#[test]
fn work_is_attributed_to_its_cause() {
    let names =
        ["late", "retrying", "last", "fragile", "trailing", "fallback", "turncoat", "sleeper", "locked"];
    let audit = audit_as("timing.js", &names, &["--idle", "0.2"]);
    let expected = [
        ("trailing", "trailing.test", &["tool:a_trails"][..]),
        ("late", "late.test", &["background"]),
        ("last", "last.test", &["background"]),
        ("retrying", "retry.test", &["background"]),
        ("retrying", "work.test", &["tool:work"]),
        ("fragile", "after.test", &["tool:c_works"]),
        ("fallback", "fallback.test", &["tool:get"]),
        ("sleeper", "woken.test", &[]),
        ("locked", "unlocked.test", &["tool:hidden"]),
    ];
    for (name, host, phases) in expected {
        assert_eq!(phases_of(&audit.of(name), host), phases, "{host}");
    }
    assert_eq!((audit.of("locked").tools.len(), audit.of("locked").coverage.exercised()), (2, 2));
    assert_eq!(
        outcomes(&audit.of("fragile")),
        [ToolOutcome::TimedOut, ToolOutcome::Crashed, ToolOutcome::Succeeded]
    );
    assert!(
        audit.of("turncoat").findings.iter().any(|finding| finding.code == FindingCode::DefinitionChanged)
    );
}

#[test]
fn repeating_wakes_a_sleeper() {
    let audit = audit_as("timing.js", &["sleeper"], &[&BRIEFLY[..], &["--repeat", "10"]].concat());
    assert_eq!(phases_of(&audit.manifest(), "woken.test"), ["tool:count"]);
}

#[test]
fn naming_only_a_tool_that_is_not_there_is_a_gap() {
    let audit = audit_as("timing.js", &["sleeper"], &[&BRIEFLY[..], &["--tool", "cuont"]].concat());
    assert!(audit.output.code == 3 && audit.output.stdout.contains("no tool named cuont"));
}

#[test]
fn probes_tell_broken_guards_from_sound_ones() {
    let manifest = audit_as("lanes.js", &["lanes"], &BRIEFLY).manifest();
    assert_eq!(manifest.conditions.args, ["$WORK"]);
    assert!(
        outcomes(&manifest).iter().all(|outcome| *outcome == ToolOutcome::Succeeded),
        "{:?}",
        manifest.coverage
    );
    let tools = |code| {
        let findings = manifest.findings.iter().filter(|finding| finding.code == code);
        Vec::from_iter(
            findings.map(|finding| finding.phase.to_string().replace("tool:", "")).collect::<BTreeSet<_>>(),
        )
    };
    assert_eq!(
        tools(FindingCode::PathEscape),
        ["read_by_prefix", "read_joined", "read_unnormalised", "read_unresolved"]
    );
    assert_eq!(tools(FindingCode::ReadsAnyPath), ["read_any"]);
    assert_eq!(tools(FindingCode::ShellInjection), ["say_bare", "say_double_quoted", "say_single_quoted"]);
    assert_eq!(tools(FindingCode::RunsCommands), ["terminal"]);
    assert_eq!(manifest.worst(), Some(Severity::High));
}

#[test]
fn hostile_replies_end_in_a_manifest_that_says_so() {
    let limited = [
        ("endless-pages", GapCode::ListingIncomplete, "tools/list"),
        ("no-list", GapCode::ListingIncomplete, "tools/list"),
        ("million-tools", GapCode::LimitReached, "message-size"),
        ("endless-line", GapCode::LimitReached, "message-size"),
        ("deep-json", GapCode::LimitReached, "message-depth"),
        ("stdout-flood", GapCode::LimitReached, "chatter"),
        ("request-flood", GapCode::LimitReached, "chatter"),
    ];
    let names =
        [&["dripping", "recursive-schema", "odd-names"][..], &limited.map(|(name, ..)| name)].concat();
    let audit = audit_as("hostile.js", &names, &BRIEFLY);
    for (name, code, subject) in limited {
        let manifest = audit.of(name);
        assert_eq!(manifest.status, Status::Incomplete, "{name}");
        assert!(
            manifest.gaps.iter().any(|gap| gap.code == code && gap.subject == subject),
            "{:?}",
            manifest.gaps
        );
    }
    for name in ["dripping", "endless-line", "deep-json", "stdout-flood", "request-flood"] {
        assert_eq!(outcomes(&audit.of(name)), [ToolOutcome::TimedOut, ToolOutcome::Succeeded], "{name}");
    }
    // These two harm nobody, and their neighbours have not harmed them.
    assert_eq!(["recursive-schema", "odd-names"].map(|name| audit.of(name).status), [Status::Complete; 2]);
    assert_eq!(outcomes(&audit.of("recursive-schema")), [ToolOutcome::Succeeded]);
    assert_eq!(outcomes(&audit.of("odd-names")), [ToolOutcome::Succeeded; 2]);
    assert!(!audit.output.stdout.contains('\x1b') && !audit.output.stderr.contains('\x1b'));
}
