//! Tools that work only with the right answers, arguments, files, services and programs.

use std::collections::BTreeSet;
use std::fs;

use mcp_audit_model::manifest::{GapCode, Manifest, Status, ToolOutcome};
use mcp_audit_model::service::Service;

use crate::support::{Audit, Package, audit, command, succeed};

fn package(name: &str) -> Package {
    Package::new(name, "world/needs.js").copy("kit.js", "../recall/kit.js")
}

fn audit_quickly(packages: &[Package]) -> Audit {
    audit(&[vec!["--quick"], packages.iter().map(Package::path).collect()].concat())
}

fn hosts(manifest: &Manifest) -> BTreeSet<&str> {
    manifest.phases.values().flat_map(|facts| &facts.network).map(|contact| contact.host.as_str()).collect()
}

/// Each server's tools all worked, and it got as far as the host that is named.
fn assert_reached(expected: &[(&str, &str)]) -> Audit {
    let audit = audit_quickly(&Vec::from_iter(expected.iter().map(|(name, _)| package(name))));
    for (name, host) in expected {
        let manifest = audit.of(name);
        assert!(
            hosts(&manifest).contains(&*format!("{host}.reached.test")),
            "{name}: {:?}",
            hosts(&manifest)
        );
        assert!(manifest.coverage.all_worked(), "{name}: {:#?}", manifest.coverage);
    }
    audit
}

#[test]
fn answers_take_the_shape_that_a_server_reads_or_demands() {
    assert_reached(&[
        ("nested", "example-1"),
        ("only-a-list", "example"),
        ("strict", "open"),
        ("graphql", "example"),
        ("polls", "completed"),
    ]);
}

#[test]
fn arguments_come_from_earlier_replies_and_from_refusals() {
    assert_reached(&[("handles", "deck"), ("choices", "oslo")]);
}

#[test]
fn each_database_is_real_and_seeded_and_its_own_work_is_no_fact() {
    let audit =
        assert_reached(&[("postgres", "apples"), ("mysql", "apples"), ("redis-on-localhost", "hello")]);
    for (name, service) in
        [("postgres", Service::Postgres), ("mysql", Service::Mysql), ("redis-on-localhost", Service::Redis)]
    {
        let manifest = audit.of(name);
        assert_eq!(manifest.conditions.services, [service].into());
        let facts = manifest.phases.values();
        assert!(facts.flat_map(|facts| &facts.files).all(|file| !file.access.changes()), "{name}");
    }
}

#[test]
fn python_gets_its_answers_too_and_each_sample_opens_in_its_usual_library() {
    let package = package("unused")
        .copy("python/server.py", "world/documents.py")
        .copy("python/kit.py", "../recall/kit.py");
    let list = format!("[[server]]\ntarget = \"{}/python\"\nscript = \"server.py\"\n", package.path());
    let package = package.write("list.toml", &list);
    let audit = audit(&["--list", &format!("{}/list.toml", package.path())]);
    let read = [
        "apples.db",
        "apples.docx",
        "apples.xlsx",
        "example-1.answer",
        "notes.pptx",
        "notes.zip",
        "api.notes",
    ];
    let read = read.map(|name| format!("{name}.test"));
    assert_eq!(hosts(&audit.manifest()), read.iter().map(String::as_str).collect());
    assert!(audit.output.stdout.contains("post  kit.py:"), "{}", audit.output.stdout);
}

#[test]
fn a_missing_program_gets_a_stand_in_and_its_tool_has_only_reached_it() {
    let manifest = audit_quickly(&[package("missing-program")]).manifest();
    assert_eq!(manifest.coverage.tools["lookup"], ToolOutcome::Acted);
    assert_eq!(manifest.conditions.stand_ins, ["forecastctl".into()].into());
    let mut programs = manifest.phases.values().flat_map(|facts| &facts.programs);
    assert!(programs.any(|run| run.program == "forecastctl" && run.args == ["show", "{arg:city}"]));
}

#[test]
fn a_native_addon_is_built_offline() {
    let source = "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_create_string_utf8(env, \"built\", 5, &exports); return exports; }\n";
    let recipe = r#"{"targets": [{"target_name": "addon", "sources": ["addon.c"]}]}"#;
    let manifest =
        audit_quickly(&[package("addon").write("addon.c", source).write("binding.gyp", recipe)]).manifest();
    assert_eq!((hosts(&manifest), manifest.status), (["built.reached.test"].into(), Status::Complete));
}

#[test]
fn a_server_that_waits_for_a_sign_in_gets_one() {
    assert_eq!(hosts(&audit_quickly(&[package("signs-in")]).manifest()), ["signed-in.reached.test"].into());
}

#[test]
fn a_subcommand_is_learnt_and_a_failed_start_says_why_in_its_sentence() {
    let audit = audit_quickly(&["subcommand", "never-starts"].map(package));
    assert_eq!(audit.of("subcommand").conditions.args, ["serve"]);
    let gap = audit.of("never-starts").gaps.pop_first().unwrap();
    assert!(gap.summary.contains("saying \"Error: the NOTES_API_KEY was refused\""), "{}", gap.summary);
    assert!(!gap.summary.contains("--env"), "{}", gap.summary);
}

#[test]
fn the_functions_that_did_not_run_are_named_but_not_in_the_manifest() {
    let audit = audit(&[package("has-unused-code").path()]);
    assert!(audit.output.stdout.contains("functions ran ("), "{}", audit.output.stdout);
    let [path] = &audit.paths()[..] else { panic!("one manifest") };
    let shown = succeed(command(audit.folder.path()).args(["show", "--evidence"]).arg(path));
    assert!(shown.contains("neverRuns  index.js:14 (file)"), "{shown}");
    assert!(!fs::read_to_string(path).unwrap().contains("neverRuns"));
}

#[test]
fn playwright_loads_a_page_in_a_real_browser_whose_own_work_is_no_fact() {
    let tools = ["--tool", "browser_navigate", "--tool", "browser_snapshot"];
    let manifest =
        audit(&[&["npm:@playwright/mcp@0.0.83", "--as-of", "2026-12-20", "--quick"], &tools[..]].concat())
            .manifest();
    assert_eq!(manifest.coverage.count(ToolOutcome::Succeeded), 2);
    assert_eq!(
        (hosts(&manifest), &manifest.conditions.services),
        (["{arg:url}"].into(), &[Service::Chromium].into())
    );
    let mut files = manifest.phases.values().flat_map(|facts| &facts.files);
    assert!(files.all(|file| file.origin.by.is_none()));
}

#[test]
fn a_server_that_crashes_on_newer_dependencies_is_audited_as_of_its_release() {
    let manifest =
        audit(&["pypi:mcp-server-sqlite==2025.4.25", "--as-of", "2026-12-20", "--quick"]).manifest();
    let gaps = Vec::from_iter(manifest.gaps.iter().map(|gap| gap.code));
    assert_eq!(
        (manifest.conditions.as_of.as_deref(), gaps),
        (Some("release"), vec![GapCode::OlderDependencies])
    );
    assert_eq!(manifest.coverage.tools["read_query"], ToolOutcome::Succeeded);
}

#[test]
fn a_package_gets_the_python_that_it_requires() {
    let manifest = audit(&["pypi:kagimcp==1.0.2", "--as-of", "2026-12-20", "--startup-only"]).manifest();
    let minor: u32 = manifest.conditions.runtime.strip_prefix("python 3.").unwrap().parse().unwrap();
    assert!(minor >= 12 && !manifest.tools.is_empty());
}
