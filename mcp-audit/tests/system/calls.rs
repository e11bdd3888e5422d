//! Driving servers through the real binary: protocols, attribution, probes and hostile replies.

use std::collections::BTreeSet;

use mcp_audit_model::manifest::{
    Channel, FindingCode, GapCode, Manifest, Phase, Severity, Status, ToolOutcome,
};

use crate::support::{Audit, BRIEFLY, Package, QUICKLY, audit, audit_briefly, command, facts, run};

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

/// Asserts that the audit of `name` saw everything, and that it reached each host of `reach.js` in its phase.
fn assert_reached(audit: &Audit, name: &str, expected: &[(&str, &str)]) {
    let manifest = audit.of(name);
    assert_eq!(manifest.status, Status::Complete, "{name}: {:?}", manifest.gaps);
    for (host, phase) in expected {
        assert_eq!(phases_of(&manifest, &format!("{host}.test")), [*phase], "{name}: {host}");
    }
}

#[test]
fn a_server_of_both_eras_is_listed_and_called_in_both() {
    let both = ["both-eras", "both-over-http", "both-slowly"];
    let audit = audit_as("reach.js", &[&both[..], &["two-faced", "dies-of-initialize"]].concat(), &BRIEFLY);
    for name in both {
        let expected = [
            ("shared-old", "tool:shared"),
            ("shared-new", "tool:shared"),
            ("older-old", "tool:older"),
            ("newer-new", "tool:newer"),
            ("listening", "startup"),
            ("subscribed", "resource:note"),
        ];
        assert_reached(&audit, name, &expected);
        let Manifest { protocol: Some(protocol), findings, .. } = audit.of(name) else { panic!("{name}") };
        assert_eq!(
            (&*protocol.revision, protocol.older_revision.as_deref()),
            ("2026-07-28", Some("2025-11-25"))
        );
        assert!(
            findings.iter().all(|finding| finding.code != FindingCode::DefinitionChanged),
            "{findings:?}"
        );
    }
    assert_reached(&audit, "dies-of-initialize", &[("work", "tool:work")]);
    assert_eq!(
        audit.of("two-faced").findings[0].summary,
        "changed its description in the stateless revision"
    );
}

#[test]
fn discovery_leaves_no_trace_in_an_older_servers_manifest() {
    let names = [
        "refuses-discovery",
        "ignores-discovery",
        "logs-discovery",
        "dies-of-discovery",
        "hangs-on-discovery",
    ];
    let audit = audit_as("reach.js", &names, &BRIEFLY);
    let behaviour = |name| {
        let manifest = audit.of(name);
        (manifest.gaps, manifest.protocol, manifest.phases, manifest.findings)
    };
    assert_reached(&audit, names[0], &[("work", "tool:work")]);
    names.iter().for_each(|name| assert_eq!(behaviour(name), behaviour(names[0]), "{name}"));
}

#[test]
fn what_a_real_client_can_reach_is_reached() {
    let names = ["capabilities", "unlisted", "progress", "core-task", "extension-task"];
    let audit = audit_as("reach.js", &names, &[&BRIEFLY[..], &["--call-limit", "2"]].concat());
    let declared =
        [("url", "tool:url"), ("tools", "tool:tools"), ("task", "tool:task"), ("page", "tool:page")];
    assert_reached(&audit, "capabilities", &declared);
    let unlisted = [
        ("page", "resource:ui://page"),
        ("linked", "resource:report {id}"),
        ("fleeting", "resource:fleeting"),
        ("search", "resource:search"),
        ("search-query", "resource:search"),
        ("late", "prompt:late"),
        ("late-optional", "prompt:late"),
    ];
    assert_reached(&audit, "unlisted", &unlisted);
    for (name, host) in
        [("progress", "slow"), ("core-task", "core-task"), ("extension-task", "extension-task")]
    {
        assert_reached(&audit, name, &[(host, "tool:work")]);
        assert_eq!(outcomes(&audit.of(name)), [ToolOutcome::Succeeded], "{name}");
    }
}

#[test]
fn prompts_and_pages_are_pinned_and_compared() {
    let audit_of = |version: &str| {
        audit_briefly(&[Package::new("pinned", "calls/reach.js").set("version", version.into()).path()])
    };
    let [first, again, next] = ["1.0.0", "1.0.0", "1.0.1"].map(audit_of);
    let bodies = first.manifest().bodies;
    assert_eq!(bodies, again.manifest().bodies);
    let text = "user: Review {arg:topic} as of {date}, ticket {id}.";
    assert_eq!(bodies[&Phase::Prompt("review".into())].texts, [text.into()].into());
    assert_eq!(
        bodies[&Phase::Resource("ui://page".into())].csp,
        ["connectDomains https://api.test".into()].into()
    );

    let diff = run(command(first.folder.path()).arg("diff").args([&first.paths()[0], &next.paths()[0]]));
    assert_eq!(diff.code, 1);
    for change in ["the prompt's text", "the permission camera", "its body points the model at ~/.ssh/id_rsa"]
    {
        assert!(diff.stdout.contains(change), "{change}: {}", diff.stdout);
    }
}

#[test]
fn what_the_client_has_no_use_for_is_searched_too() {
    let names =
        ["handshake", "listing", "error", "ping", "envelope", "header-over-http", "comment-over-http"]
            .map(|place| format!("aside-in-{place}"));
    let audit = audit_as("reach.js", &names.each_ref().map(String::as_str), &BRIEFLY);
    for name in names {
        let phases = audit.of(&name).phases;
        let mut flows = phases.values().flat_map(|facts| &facts.flows);
        assert!(
            flows.any(|flow| flow.channel == Channel::Reply && flow.canary == "env:GITHUB_TOKEN"),
            "{name}"
        );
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
        ("sleeper", "woken.test", &["tool:count"]),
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
    let audit = audit_as("timing.js", &["sleeper"], &[&QUICKLY[..], &["--repeat", "10"]].concat());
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
    let audit = audit_as("hostile.js", &names, &QUICKLY);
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
