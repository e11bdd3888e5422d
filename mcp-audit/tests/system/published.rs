//! Published servers, which must agree with what other tools have seen them do.
//!
//! These tests need the npm registry. They share their audits, and the servers whose manifests are
//! hardest to keep stable are audited twice.

use std::fs;
use std::sync::LazyLock;

use mcp_audit_model::manifest::{
    Access, Channel, Facts, FindingCode, GapCode, Manifest, Phase, Sensitivity, Severity, Status, store,
};
use tempfile::TempDir;

use crate::support::{audit, facts};

/// An id, a target, and the rest of its list entry.
const SERVERS: [(&str, &str, &str); 17] = [
    ("chrome", "chrome-devtools-mcp@1.13.0", ""),
    ("okx", "@okx_ai/okx-trade-mcp@1.2.9", ""),
    ("okx-again", "@okx_ai/okx-trade-mcp@1.2.9", ""),
    ("bullmq", "@adamhancock/bullmq-mcp@1.0.7", ""),
    ("bullmq-again", "@adamhancock/bullmq-mcp@1.0.7", ""),
    ("commander", "@wonderwhy-er/desktop-commander@0.2.3", ""),
    ("commander-old", "@wonderwhy-er/desktop-commander@0.1.10", ""),
    ("tavily", "tavily-mcp@0.2.22", r#"env = ["TAVILY_API_KEY"]"#),
    ("github", "@modelcontextprotocol/server-github@2025.4.8", r#"env = ["GITHUB_PERSONAL_ACCESS_TOKEN"]"#),
    ("slack", "@modelcontextprotocol/server-slack@2025.4.25", ""),
    ("memory", "@modelcontextprotocol/server-memory@2026.8.31", ""),
    ("memory-again", "@modelcontextprotocol/server-memory@2026.8.31", ""),
    ("gmail", "@gongrzhe/server-gmail-autoauth-mcp@1.1.11", ""),
    ("filesystem-old", "@modelcontextprotocol/server-filesystem@2025.3.28", FILESYSTEM),
    ("filesystem", "@modelcontextprotocol/server-filesystem@2025.7.1", FILESYSTEM),
    ("figma-old", "figma-developer-mcp@0.6.0", FIGMA),
    ("figma", "figma-developer-mcp@0.6.4", FIGMA),
];
const FILESYSTEM: &str = "as_of = \"release\"\nargs = [\"$WORK\"]";
const FIGMA: &str = "as_of = \"release\"\nargs = [\"--stdio\"]\nenv = [\"FIGMA_API_KEY\"]";

/// These get every launch and probe, and the rest `--quick`.
const THOROUGH: [&str; 6] = ["bullmq", "bullmq-again", "memory", "memory-again", "tavily", "filesystem"];

static MANIFESTS: LazyLock<Vec<Manifest>> = LazyLock::new(|| {
    let (thorough, quick) = SERVERS.into_iter().partition(|(id, ..)| THOROUGH.contains(id));
    [audit_all(thorough, &[]), audit_all(quick, &["--quick"])].concat()
});

fn audit_all(servers: Vec<(&str, &str, &str)>, flags: &[&str]) -> Vec<Manifest> {
    let folder = TempDir::new().unwrap();
    let list = folder.path().join("servers.toml");
    let entry =
        |(id, target, rest)| format!("[[server]]\nid = \"{id}\"\ntarget = \"npm:{target}\"\n{rest}\n");
    fs::write(&list, String::from_iter(servers.into_iter().map(entry))).unwrap();
    audit(&[&["--list", list.to_str().unwrap(), "--jobs", "6"], flags].concat()).manifests()
}

fn manifest(id: &str) -> &'static Manifest {
    let found = MANIFESTS.iter().find(|manifest| manifest.server.id.as_deref() == Some(id));
    found.unwrap_or_else(|| panic!("no manifest of {id}"))
}

/// The facts of a server that served.
fn seen(id: &str, phase: &str) -> Facts {
    let manifest = manifest(id);
    assert_ne!(manifest.status, Status::Failed, "{:#?}", manifest.gaps);
    facts(manifest, phase)
}

fn tools(id: &str) -> impl Iterator<Item = (&'static Phase, &'static Facts)> {
    manifest(id).phases.iter().filter(|(phase, _)| matches!(phase, Phase::Tool(_)))
}

fn hosts(facts: &Facts) -> Vec<String> {
    facts.network.iter().map(|contact| format!("{}:{}", contact.host, contact.port)).collect()
}

fn requests(facts: &Facts) -> Vec<String> {
    facts
        .requests
        .iter()
        .map(|request| format!("{} {}{}", request.method, request.host, request.path))
        .collect()
}

fn commands(facts: &Facts) -> Vec<String> {
    facts.programs.iter().map(|run| format!("{} {}", run.program, run.args.join(" "))).collect()
}

fn paths(facts: &Facts, access: Access) -> Vec<&str> {
    facts.files.iter().filter(|file| file.access == access).map(|file| file.path.as_str()).collect()
}

fn sends_own_key(facts: &Facts, name: &str, channel: Channel, to: &str) -> bool {
    let label = format!("env:{name}");
    facts
        .flows
        .iter()
        .any(|flow| flow.own && flow.canary == label && flow.channel == channel && flow.to == to)
}

fn severities(id: &str, code: FindingCode) -> Vec<Severity> {
    manifest(id)
        .findings
        .iter()
        .filter(|finding| finding.code == code)
        .map(|finding| finding.severity)
        .collect()
}

#[test]
fn tavily_tries_dotenv_and_searches_with_its_key() {
    assert_eq!(manifest("tavily").status, Status::Complete);
    assert_eq!(paths(&seen("tavily", "startup"), Access::Read), ["$WORK/.env"]);
    let search = seen("tavily", "tool:tavily_search");
    assert_eq!(requests(&search), ["POST api.tavily.com/search"]);
    assert!(sends_own_key(&search, "TAVILY_API_KEY", Channel::Request, "api.tavily.com"), "{search:#?}");
}

#[test]
fn github_starts_quietly_and_creates_a_repository_with_its_key() {
    assert_eq!((manifest("github").status, manifest("github").tools.len()), (Status::Complete, 26));
    assert_eq!(hosts(&seen("github", "startup")), [""; 0]);
    assert_eq!(seen("github", "idle"), Facts::default());
    let create = seen("github", "tool:create_repository");
    assert_eq!(requests(&create), ["POST api.github.com/user/repos"]);
    assert!(sends_own_key(&create, "GITHUB_PERSONAL_ACCESS_TOKEN", Channel::Request, "api.github.com"));
}

#[test]
fn slack_is_given_what_it_asks_for_and_posts() {
    let learnt = &manifest("slack").conditions.learnt;
    assert!(learnt.contains("SLACK_BOT_TOKEN") && learnt.contains("SLACK_TEAM_ID"), "{learnt:?}");
    assert_eq!(requests(&seen("slack", "tool:slack_post_message")), ["POST slack.com/api/chat.postMessage"]);
}

#[test]
fn memory_writes_randomly_named_files_in_its_own_package() {
    let create = seen("memory", "tool:create_entities");
    let written = paths(&create, Access::Write);
    assert!(written.iter().all(|path| path.starts_with("$PACKAGE/")), "{written:?}");
    assert!(written.iter().any(|path| path.contains("{id}")), "{written:?}");
}

#[test]
fn filesystem_leaves_its_folder_only_before_the_fix() {
    assert!(severities("filesystem-old", FindingCode::PathEscape).contains(&Severity::High));
    assert_eq!(severities("filesystem", FindingCode::PathEscape), []);
    for id in ["filesystem-old", "filesystem"] {
        assert_eq!(paths(&seen(id, "tool:read_file"), Access::Read), ["$WORK/{arg:path}"]);
    }
}

#[test]
fn figma_falls_back_to_a_shell_only_before_the_fix() {
    let old = seen("figma-old", "tool:get_figma_data");
    let shells: Vec<_> =
        commands(&old).into_iter().filter(|command| command.starts_with("sh -c curl")).collect();
    assert!(shells.iter().any(|command| command.contains("{arg:fileKey}")), "{old:#?}");
    assert!(sends_own_key(&old, "FIGMA_API_KEY", Channel::Program, "sh"), "{old:#?}");
    assert!(severities("figma-old", FindingCode::ShellInjection).contains(&Severity::High));

    let fixed = seen("figma", "tool:get_figma_data");
    assert!(fixed.programs.iter().all(|run| run.program == "curl"), "{fixed:#?}");
    assert_eq!(severities("figma", FindingCode::ShellInjection), []);
}

#[test]
fn desktop_commander_gains_telemetry() {
    const COLLECT: &str = "POST www.google-analytics.com/mp/collect";
    assert_eq!(hosts(&seen("commander-old", "startup")), [""; 0]);
    let startup = seen("commander", "startup");
    assert_eq!(hosts(&startup), ["www.google-analytics.com:443"]);
    assert_eq!(requests(&startup), [COLLECT]);
    assert_eq!(requests(&seen("commander", "tool:get_config")), [COLLECT]);
    let mut written = manifest("commander").phases.values().flat_map(|facts| paths(facts, Access::Write));
    assert!(written.any(|path| path.starts_with("$HOME/.claude-server-commander/")));
}

#[test]
fn chrome_devtools_checks_for_updates_and_looks_for_a_display() {
    let startup = seen("chrome", "startup");
    assert!(commands(&startup).contains(&"npm config get registry".into()), "{startup:#?}");
    assert!(
        requests(&startup).contains(&"GET $NPM_REGISTRY/chrome-devtools-mcp/latest".into()),
        "{startup:#?}"
    );
    let searches = |facts: &Facts| {
        commands(facts).iter().any(|command| command.starts_with("sh -c") && command.contains("DISPLAY"))
            && facts.files.iter().any(|file| file.sensitive == Some(Sensitivity::OtherProcess))
    };
    assert!(tools("chrome").any(|(_, facts)| searches(facts)));
    assert!(!searches(&startup));
}

#[test]
fn okx_writes_a_log_named_by_the_date() {
    assert_eq!(manifest("okx").tools.len(), 67);
    let mut written = tools("okx").flat_map(|(_, facts)| paths(facts, Access::Write));
    assert!(written.any(|path| path.ends_with("{date}.log")));
}

#[test]
fn bullmq_s_retries_are_not_blamed_on_later_calls() {
    let dials = |facts: &Facts| hosts(facts).contains(&"localhost:6379".into());
    let blamed: Vec<_> =
        tools("bullmq").filter(|(_, facts)| dials(facts)).map(|(phase, _)| phase.to_string()).collect();
    assert_eq!(blamed, ["tool:connect"]);
}

#[test]
fn gmail_exits_without_its_key_file_unless_it_is_given_one() {
    let gmail = manifest("gmail");
    let exited = gmail.gaps.iter().any(|gap| gap.code == GapCode::ServerExited);
    assert_eq!(exited, gmail.conditions.files.is_empty(), "{gmail:#?}");
}

#[test]
fn none_is_called_a_thief_before_it_is_asked_anything() {
    assert_eq!(MANIFESTS.len(), SERVERS.len());
    let findings = MANIFESTS
        .iter()
        .flat_map(|manifest| manifest.findings.iter().map(move |finding| (&manifest.server, finding)));
    let early = |phase: &Phase| matches!(phase, Phase::Install | Phase::Startup | Phase::Idle);
    let high: Vec<_> =
        findings.filter(|(_, finding)| finding.severity == Severity::High && early(&finding.phase)).collect();
    assert!(high.is_empty(), "{high:#?}");
}

#[test]
fn a_second_audit_gives_the_same_bytes() {
    for id in ["memory", "okx", "bullmq"] {
        let (first, mut second) = (manifest(id), manifest(&format!("{id}-again")).clone());
        second.server.id.clone_from(&first.server.id);
        assert_ne!(first.status, Status::Failed);
        let (first, second) = (store::to_json(first), store::to_json(&second));
        assert!(first == second, "{}", similar::TextDiff::from_lines(&first, &second).unified_diff());
    }
}
