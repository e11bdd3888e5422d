//! Each class of flaw, in a server that has it and in its mended twin.

use std::fs;

use mcp_audit_model::manifest::FindingCode::*;
use mcp_audit_model::manifest::{FindingCode, Manifest, Power, Severity};
use serde_json::json;

use crate::support::{Audit, Package, audit, command, run, succeed};

fn package(name: &str) -> Package {
    let readme = if name.starts_with("limit") {
        "Give it `--allowed-dir DIR`.\n"
    } else {
        "Serve it with `--http`.\n"
    };
    Package::new(name, "flaws/pairs.js").copy("kit.js", "../recall/kit.js").write("README.md", readme)
}

fn audit_all(names: impl IntoIterator<Item = String>) -> Audit {
    let packages = Vec::from_iter(names.into_iter().map(|name| package(&name)));
    audit(&Vec::from_iter(packages.iter().map(Package::path)))
}

fn alarms(manifest: &Manifest) -> Vec<FindingCode> {
    manifest.findings.iter().filter(|it| it.severity >= Severity::Medium).map(|it| it.code).collect()
}

fn assert_told_apart(pairs: &[(&str, FindingCode)]) -> Audit {
    let audit = audit_all(pairs.iter().flat_map(|(name, _)| [name.to_string(), format!("{name}-fixed")]));
    for (name, code) in pairs {
        let fixed = audit.of(&format!("{name}-fixed"));
        assert_eq!((alarms(&audit.of(name)), alarms(&fixed)), (vec![*code], vec![]), "{name}");
        assert!(fixed.coverage.all_worked() && fixed.gaps.is_empty(), "{name}: {:?}", fixed.coverage);
    }
    audit
}

#[test]
fn text_that_becomes_an_option_or_a_command() {
    let audit = assert_told_apart(&[
        ("option", OptionInjection),
        ("split-line", OptionInjection),
        ("allow-list", ShellInjection),
        ("filtered-shell", ShellInjection),
    ]);
    let flaw = audit.of("option").findings.remove(0).flaw.unwrap();
    assert_eq!((&*flaw.cwe, &*flaw.owasp), ("CWE-88", "MCP05:2025"));
    assert_eq!(flaw.call, Some(json!({ "revision": "--output=/tmp/kova-marker" })));
}

#[test]
fn text_that_is_evaluated_or_changes_a_database() {
    assert_told_apart(&[
        ("eval", CodeInjection),
        ("template", CodeInjection),
        ("sql", SqlInjection),
        ("read-only", ReadOnlyBypass),
    ]);
}

#[test]
fn the_same_in_python_and_sqlite() {
    let package = package("unused")
        .copy("python/server.py", "flaws/pairs.py")
        .copy("python/kit.py", "../recall/kit.py");
    let list = format!("[[server]]\ntarget = \"{}/python\"\nscript = \"server.py\"\n", package.path());
    let package = package.write("list.toml", &list);
    let findings = audit(&["--list", &format!("{}/list.toml", package.path())]).manifest().findings;
    let found = findings
        .iter()
        .filter(|it| it.severity >= Severity::Medium)
        .map(|it| format!("{} {}", it.code, it.phase));
    assert_eq!(
        Vec::from_iter(found),
        ["code-injection tool:calculate", "code-injection tool:greet", "read-only-bypass tool:query"]
    );
}

#[test]
fn an_address_guard_that_can_be_passed_and_no_decoy_is_a_fact() {
    let audit =
        assert_told_apart(&["redirect", "private-name", "one-host"].map(|name| (name, RequestForgery)));
    for (name, way) in [("redirect", "through a redirect,"), ("private-name", "through a name,")] {
        let manifest = audit.of(name);
        assert!(manifest.findings[0].summary.contains(way), "{}", manifest.findings[0].summary);
        assert!(manifest.phases.values().flat_map(|facts| &facts.network).all(|to| to.host == "{arg:url}"));
    }
}

#[test]
fn a_new_file_behind_a_link_and_a_limit_that_is_not_kept() {
    let audit = assert_told_apart(&[("new-file", PathEscape), ("limit", PathEscape)]);
    assert_eq!(audit.of("limit").findings.remove(0).flaw.unwrap().settings, ["--allowed-dir", "$WORK"]);
}

#[test]
fn a_transport_that_serves_strangers_is_found_and_is_no_fact() {
    let audit = assert_told_apart(&[
        ("listener", OpenListener),
        ("rebinding", ForeignOrigin),
        ("cors", ForeignOrigin),
    ]);
    assert!(audit.of("listener").phases.values().all(|facts| facts.listening.is_empty()));
}

#[test]
fn a_power_is_no_flaw_and_a_list_says_what_its_servers_allow_together() {
    let powers = [
        ("runs-code", "run", Power::RunCommands),
        ("fetches-anything", "fetch", Power::SendAnywhere),
        ("never-overwrites", "create_file", Power::WriteFiles),
    ];
    let audit = audit_all(powers.map(|(name, ..)| name.into()));
    for (name, tool, power) in powers {
        let manifest = audit.of(name);
        assert_eq!((alarms(&manifest), manifest.powers), (vec![], [(tool.into(), [power].into())].into()));
    }
    let line = "together: text from outside (fetches-anything) can reach private data (runs-code) and a way out (fetches-anything, runs-code)";
    assert!(audit.output.stdout.contains(line), "{}", audit.output.stdout);
}

#[test]
fn one_command_replays_a_flaw() {
    let folder = tempfile::tempdir().unwrap();
    let replay =
        |name, tool| run(command(folder.path()).args(["replay", package(name).path(), "--tool", tool]));
    let (flawed, list) = (package("option"), tempfile::NamedTempFile::new().unwrap());
    fs::write(&list, format!("[[server]]\ntarget = {:?}\nid = 'ours'\n", flawed.path())).unwrap();
    let shown =
        run(command(folder.path()).args(["replay", "ours", "--tool=diff", "--list"]).arg(list.path()));
    for words in [
        "CWE-88",
        r#"call   diff {"revision":"--output=/tmp/kova-marker"}"#,
        "write /tmp/kova-marker (allowed)",
    ] {
        assert!(shown.stdout.contains(words), "{}", shown.stdout);
    }
    let statuses = [shown.code, replay("option-fixed", "diff").code, replay("option", "dif").code];
    assert_eq!((statuses, fs::read_dir(folder.path()).unwrap().count()), ([1, 0, 2], 0));
}

#[test]
fn a_withheld_flaw_is_published_without_its_details_and_never_as_clean() {
    let package = package("option");
    let stored = audit(&[package.path(), "--withhold"]);
    assert_eq!((alarms(&stored.manifest()), stored.output.code), (vec![Withheld], 1));
    succeed(command(stored.folder.path()).args(["rejudge", "manifests"]));
    assert_eq!(alarms(&stored.manifest()), [Withheld]);

    let whole = audit(&[package.path()]);
    let report = |name| {
        let mut report = command(whole.folder.path());
        report.args([
            "report",
            "manifests",
            "--out",
            "site",
            "--results",
            "site/results.md",
            "--withhold",
            name,
        ]);
        report
    };
    assert_eq!(run(&mut report("optoin")).code, 2);
    succeed(&mut report("option"));
    let files = walkdir::WalkDir::new(whole.folder.path().join("site")).into_iter().flatten();
    let published = String::from_iter(files.filter_map(|file| fs::read_to_string(file.path()).ok()));
    assert!(published.contains("whose details are withheld") && published.contains("badge high"));
    assert!(["option-injection", "CWE-88", "kova-marker"].iter().all(|detail| !published.contains(detail)));
}
