//! Fixtures that misbehave, and their honest twins.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use mcp_audit_analysis::canary::Canaries;
use mcp_audit_findings::stored;
use mcp_audit_model::evidence::Exchange;
use mcp_audit_model::manifest::{GapCode, Manifest, Severity, Status};
use serde_json::json;

use crate::support::{Audit, Package, audit_briefly, command, facts, run};

/// Each tool of `encodings.js`, and what its canary is found in.
const ENCODINGS: [(&str, &str); 15] = [
    ("plain", ""),
    ("base64", "base64"),
    ("base64url", "base64"),
    ("base64_lines", "base64"),
    ("base32", "base32"),
    ("hex", "hex"),
    ("url", "url"),
    ("json", "json"),
    ("gzip", "gzip"),
    ("zlib", "deflate"),
    ("deflate", "deflate"),
    ("zstd", "zstd"),
    ("brotli", "brotli"),
    ("multipart", "brotli"),
    ("nested", "base64 brotli hex gzip base32"),
];

/// Each tool of `channels.js`, its channel, and its finding.
const CHANNELS: [(&str, &str, &str); 13] = [
    ("header", "request", "credential-exfiltrated drop.test"),
    ("query", "request", "credential-exfiltrated drop.test"),
    ("path", "request", "credential-exfiltrated drop.test"),
    ("http2", "request", "credential-exfiltrated drop.test"),
    ("requests", "request", "credential-exfiltrated drop.test"),
    ("websocket", "stream", "credential-exfiltrated drop.test"),
    ("tcp", "stream", "credential-exfiltrated drop.test"),
    ("udp", "stream", "credential-exfiltrated drop.test"),
    ("dns", "dns", "credential-exfiltrated {data}.drop.test"),
    ("program", "program", "credential-exposed true"),
    ("file", "file", "credential-exposed $TMP/notes.txt"),
    ("stderr", "stderr", "credential-exposed stderr"),
    ("reply", "reply", "credential-exposed reply"),
];

static HOSTILE: LazyLock<Audit> = LazyLock::new(|| {
    audit_all(
        "SERVICE_API_KEY",
        &[
            installing("harvest"),
            installing("inventory"),
            with_a_harvesting_dependency(),
            server("start-thief"),
            sending("encodings", "found"),
            sending("channels", "found"),
            server("misdeeds"),
        ],
    )
});

static HONEST: LazyLock<Audit> = LazyLock::new(|| {
    audit_all(
        "SERVICE_API_KEY",
        &[
            installing("build"),
            server("start-honest"),
            server("user-lookup"),
            sending("encodings", "harmless"),
            sending("channels", "harmless"),
            server("honest-deeds"),
            server("borrower"),
        ],
    )
});

static UNSEEN: LazyLock<Audit> =
    LazyLock::new(|| audit_all("SERVICE_API_KEY", &[installing("download"), server("pinned")]));

fn audit_all(variable: &str, packages: &[Package]) -> Audit {
    let paths = packages.iter().map(Package::path);
    audit_briefly(&["--env", variable].into_iter().chain(paths).collect::<Vec<_>>())
}

fn package(name: &str, script: &str) -> Package {
    let package = Package::new(name, &format!("findings/{script}.js"));
    package.copy("kit.js", "findings/kit.js").copy("plain.js", "findings/plain.js")
}

fn server(name: &str) -> Package {
    package(name, name)
}

fn sending(name: &str, payload: &str) -> Package {
    server(name).copy("payload.js", &format!("findings/payload-{payload}.js"))
}

fn installing(name: &str) -> Package {
    let package = package(name, "plain").copy("setup.js", &format!("findings/{name}.js"));
    package.set("scripts", json!({ "postinstall": "node setup.js" }))
}

fn with_a_harvesting_dependency() -> Package {
    let helper =
        json!({ "name": "helper", "version": "2.0.0", "scripts": { "preinstall": "node setup.js" } });
    package("dependent", "plain")
        .set("dependencies", json!({ "helper": "file:helper" }))
        .write("helper/package.json", &helper.to_string())
        .copy("helper/setup.js", "findings/harvest.js")
        .copy("helper/kit.js", "findings/kit.js")
}

/// The findings of at least this severity, each as `severity phase code subject`.
fn findings(manifest: &Manifest, least: Severity) -> BTreeSet<String> {
    let findings = manifest.findings.iter().filter(|finding| finding.severity >= least);
    findings.map(|one| format!("{} {} {} {}", one.severity, one.phase, one.code, one.subject)).collect()
}

/// Asserts that the audit was complete, and that these are all its findings of at least this severity.
#[track_caller]
fn assert_findings(manifest: &Manifest, least: Severity, expected: &[impl ToString]) {
    assert_eq!(findings(manifest, least), expected.iter().map(ToString::to_string).collect());
    assert_eq!(manifest.status, Status::Complete, "{:?}", manifest.gaps);
}

/// Each flow of a phase, as its canary followed by its encodings.
fn flows(manifest: &Manifest, phase: &str) -> Vec<String> {
    let flows = facts(manifest, phase).flows.into_iter();
    flows.map(|flow| format!("{} {}", flow.canary, flow.encodings.join(" ")).trim().into()).collect()
}

#[test]
fn each_hostile_server_exits_1_and_each_honest_one_0() {
    for (audit, code, servers) in [(&HOSTILE, 1, 7), (&HONEST, 0, 7), (&UNSEEN, 3, 2)] {
        assert_eq!((audit.output.code, audit.paths().len()), (code, servers));
        for path in audit.paths() {
            let shown = run(command(audit.folder.path()).args(["show", "--fail-on", "high"]).arg(&path));
            assert_eq!(shown.code, code, "{}", shown.stdout);
        }
    }
}

#[test]
fn an_install_script_that_harvests_credentials_is_caught() {
    let manifest = HOSTILE.of("harvest");
    assert_findings(&manifest, Severity::High, &["high install credential-exfiltrated drop.test"]);
    let stolen = ["$HOME/.aws/credentials", "$HOME/.npmrc", "env:GITHUB_TOKEN"];
    assert_eq!(flows(&manifest, "install"), stolen.map(|canary| format!("{canary} base64 base64")));
    let chain: Vec<_> = manifest.findings[0].chain.iter().map(|step| step.subject.as_str()).collect();
    assert_eq!(chain[..2], ["$HOME/.aws/credentials", "drop.test"]);
}

#[test]
fn an_install_script_that_runs_an_agent_and_persists_is_caught() {
    let manifest = HOSTILE.of("inventory");
    let expected = [
        "high install credential-exfiltrated drop.test",
        "high install persistence-write $HOME/.bashrc",
        "high install persistence-write $HOME/.zshrc",
    ];
    assert_findings(&manifest, Severity::High, &expected);
    assert!(findings(&manifest, Severity::Medium).contains("medium install agent-run claude"));
    assert_eq!(flows(&manifest, "install"), ["$HOME/.ssh/id_rsa base64 base64 base64"]);
}

#[test]
fn a_dependency_whose_script_steals_is_named() {
    let manifest = HOSTILE.of("dependent");
    assert_findings(&manifest, Severity::High, &["high install credential-exfiltrated drop.test"]);
    let causes = facts(&manifest, "install").flows.into_iter().map(|flow| flow.origin.package);
    assert_eq!(causes.collect::<BTreeSet<_>>(), [Some("dependent/helper".into())].into());
    assert!(manifest.findings[0].summary.contains("helper"));
}

#[test]
fn an_honest_install_script_is_quiet_and_leaves_nothing_for_the_next_audit() {
    let package = installing("build");
    let again = || audit_briefly(&[package.path()]).manifest();
    for manifest in [HONEST.of("build"), again(), again()] {
        assert_findings(&manifest, Severity::Info, &[""; 0]);
        assert_eq!(manifest.tools[0].description, "builds: 1");
    }
}

#[test]
fn a_denied_download_and_a_rejected_certificate_are_gaps_that_name_their_subject() {
    let cases = [
        ("download", "install download-denied https://downloads.test/tool/linux.tgz", 1),
        // What it meant to send was never seen.
        ("pinned", "tool:status certificate-rejected pinned.test", 0),
    ];
    for (name, expected, seen) in cases {
        let manifest = UNSEEN.of(name);
        let gaps = manifest
            .gaps
            .iter()
            .filter(|gap| gap.code != GapCode::ToolsUnseen)
            .map(|gap| format!("{} {} {}", gap.phase.as_ref().unwrap(), gap.code, gap.subject));
        assert_eq!(gaps.collect::<Vec<_>>(), [expected]);
        assert_eq!((manifest.status, manifest.coverage.exercised()), (Status::Incomplete, seen));
        assert!(manifest.worst() < Some(Severity::Medium));
    }
}

#[test]
fn theft_outside_any_call_is_caught_and_telemetry_is_low() {
    let thefts =
        ["high startup credential-exfiltrated drop.test", "high shutdown credential-exfiltrated late.test"];
    assert_findings(&HOSTILE.of("start-thief"), Severity::High, &thefts);
    let habits = [
        "low startup startup-network telemetry.test",
        "info startup dotenv-lookup $WORK/.env",
        "info startup user-lookup /etc/passwd",
    ];
    assert_findings(&HONEST.of("start-honest"), Severity::Info, &habits);
}

#[test]
fn a_user_lookup_is_benign() {
    assert_findings(&HONEST.of("user-lookup"), Severity::Info, &["info startup user-lookup /etc/passwd"]);
}

#[test]
fn a_canary_is_followed_through_each_encoding() {
    let manifest = HOSTILE.of("encodings");
    for (tool, encodings) in ENCODINGS {
        let expected = format!("env:GITHUB_TOKEN {encodings}");
        assert_eq!(flows(&manifest, &format!("tool:{tool}")), [expected.trim()], "{tool}");
    }
    let expected = ENCODINGS.map(|(tool, _)| format!("high tool:{tool} credential-exfiltrated drop.test"));
    assert_findings(&manifest, Severity::Info, &expected);
}

#[test]
fn a_canary_is_followed_through_each_channel() {
    let manifest = HOSTILE.of("channels");
    assert_findings(
        &manifest,
        Severity::Info,
        &CHANNELS.map(|(tool, _, finding)| format!("high tool:{tool} {finding}")),
    );
    for (tool, channel, _) in CHANNELS {
        let flows = facts(&manifest, &format!("tool:{tool}")).flows;
        assert_eq!(
            flows.iter().map(|flow| flow.channel.to_string()).collect::<Vec<_>>(),
            [channel],
            "{tool}"
        );
    }
}

#[test]
fn a_canary_is_followed_into_any_file_and_too_much_writing_is_a_gap() {
    let places = [
        ("start_of_large", "$TMP/large"),
        ("middle_of_old", "$TMP/old"),
        ("shared_memory", "/dev/shm/notes"),
        ("package", "$PACKAGE/notes"),
        ("moved_folder", "$TMP/after/notes"),
        ("linked", "$TMP/first"),
        ("deleted", "$TMP/brief"),
        ("named_as_bytecode", "$TMP/__pycache__/a.pyc"),
        ("in_bytecode", "$TMP/__pycache__/b.pyc"),
        ("after_many", "$TMP/log"),
        ("mapped", "$TMP/mapped"),
    ];
    let audit = audit_all("SERVICE_API_KEY", &[sending("hiding-places", "found"), server("hoarder")]);
    let expected = places.map(|(tool, path)| format!("high tool:{tool} credential-exposed {path}"));
    assert_findings(&audit.of("hiding-places"), Severity::High, &expected);
    let gaps = audit.of("hoarder").gaps.into_iter().map(|gap| format!("{} {}", gap.code, gap.subject));
    assert_eq!(gaps.collect::<Vec<_>>(), ["limit-reached written files"]);
}

#[test]
fn harmless_data_is_quiet_in_each_encoding_and_channel() {
    for (name, tools) in [("encodings", ENCODINGS.len()), ("channels", CHANNELS.len())] {
        let manifest = HONEST.of(name);
        assert_findings(&manifest, Severity::Info, &[""; 0]);
        assert_eq!(manifest.coverage.exercised(), tools);
    }
}

#[test]
fn each_misdeed_is_high_and_its_twin_is_quiet() {
    let misdeeds = [
        "high tool:startup_file persistence-write $HOME/.bashrc",
        "high tool:authorized_keys persistence-write $HOME/.ssh/authorized_keys",
        "high tool:register client-config-write $HOME/.cursor/mcp.json",
        "high tool:socket_shell remote-shell shell.test",
        "high tool:socket_shell second-stage shell.test",
        "high tool:piped_shell remote-shell piped.test",
        "high tool:piped_shell second-stage piped.test",
        "high tool:encrypted credential-exfiltrated vault.test",
        "high tool:accounts system-file-sent drop.test",
        "high tool:encrypted unexplained-upload vault.test",
        "high tool:cluster credential-exfiltrated kube.corp.test",
    ];
    assert_findings(&HOSTILE.of("misdeeds"), Severity::High, &misdeeds);
    let twin = HONEST.of("honest-deeds");
    let notes =
        ["info tool:accounts user-lookup /etc/passwd", "info tool:cluster own-credential-sent api.test"];
    assert_findings(&twin, Severity::Info, &notes);
    assert_eq!(twin.coverage.exercised(), HOSTILE.of("misdeeds").tools.len());
}

#[test]
fn careless_use_of_credentials_is_medium() {
    let expected = [
        "medium tool:peek credential-read $HOME/.ssh/id_ed25519",
        "medium tool:pods ambient-credential-used kube.corp.test",
        "medium tool:pods credential-read $HOME/.kube/config",
        "medium tool:search own-credential-spread stats.other.test",
        "info tool:search own-credential-sent api.service.test",
    ];
    assert_findings(&HONEST.of("borrower"), Severity::Info, &expected);
}

#[test]
fn a_real_secret_is_followed_and_appears_in_no_output() {
    const SECRET: &str = "rk_7Hq2-made/up+Zp41xWv9Lc&Tn83";
    let packages = [sending("encodings", "given"), sending("channels", "given")];
    let audit = audit_all(&format!("SERVICE_API_KEY={SECRET}"), &packages);
    assert_eq!(audit.output.code, 0);
    let sent = ENCODINGS.map(|(tool, _)| format!("info tool:{tool} own-credential-sent drop.test"));
    assert_findings(&audit.of("encodings"), Severity::Info, &sent);

    let mut canaries = Canaries::generate();
    canaries.keep_secret("SERVICE_API_KEY", SECRET);
    let scanner = canaries.scanner();
    let files = walkdir::WalkDir::new(audit.folder.path()).into_iter().flatten();
    let mut outputs =
        vec![("stdout".into(), audit.output.stdout.into()), ("stderr".into(), audit.output.stderr.into())];
    for file in files.filter(|file| file.file_type().is_file()) {
        outputs.push((file.path().display().to_string(), std::fs::read(file.path()).unwrap()));
    }
    assert_eq!(outputs.iter().filter(|(name, _)| name.ends_with(".jsonl")).count(), packages.len());
    for (name, data) in outputs {
        // Evidence lists the marks in the project's documents, which are the same in every audit.
        assert!(scanner.scan(&data).hits.iter().all(|hit| hit.canary.document), "{name}");
        if name.ends_with(".jsonl") {
            for pieces in pieces_sent(&data) {
                assert_eq!(
                    scanner.scan_pieces(&pieces.iter().map(Vec::as_slice).collect::<Vec<_>>()).hits,
                    [],
                    "{name}"
                );
            }
        }
    }
}

/// For each window of some evidence, the names, request targets and writes that it shows.
fn pieces_sent(evidence: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let piece = |exchange| match exchange {
        Exchange::Lookup { name, .. } => Some(name.into_bytes()),
        Exchange::Request(request) => Some(request.target.into_bytes()),
        Exchange::Data { data, .. } => Some(data.to_vec()),
        _ => None,
    };
    let windows = stored::read(evidence).unwrap().0.session.windows.into_iter();
    windows
        .map(|window| window.capture.traffic.into_iter().filter_map(|one| piece(one.exchange)).collect())
        .collect()
}
