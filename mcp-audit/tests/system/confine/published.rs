//! Published servers, under the survey's manifests as they are, driven by the official SDKs' clients.

use std::fs;
use std::path::Path;

use mcp_audit_model::manifest::store;
use serde_json::{Value, json};

use super::laptop::{Laptop, PROGRAM, on_a_laptop};
use super::{KEY, sent};
use crate::support::succeed;

struct Server {
    /// Its folder in the survey.
    surveyed: &'static str,
    args: Vec<String>,
    /// The first is a secret, which its upstream must get.
    env: &'static [&'static str],
    calls: Value,
    /// What its last reply holds, or a request that reaches its upstream.
    shows: &'static str,
}

fn servers(project: &str) -> Vec<Server> {
    let local = |surveyed, args: &[&str], calls, shows| Server {
        surveyed,
        args: args.iter().map(ToString::to_string).collect(),
        env: &[],
        calls,
        shows,
    };
    let remote =
        |surveyed, env, call: Value, shows| Server { env, ..local(surveyed, &[], json!([call]), shows) };
    let (note, entity) =
        (format!("{project}/note.txt"), json!({ "name": "Ada", "entityType": "person", "observations": [] }));
    vec![
        local(
            "npm/@modelcontextprotocol/server-filesystem",
            &[project],
            json!([["write_file", { "path": note, "content": "milk" }], ["read_text_file", { "path": note }]]),
            "milk",
        ),
        local(
            "npm/@modelcontextprotocol/server-memory",
            &[],
            json!([["create_entities", { "entities": [entity] }], ["read_graph", {}]]),
            "Ada",
        ),
        local(
            "pypi/mcp-server-git",
            &["--repository", project],
            json!([
                ["git_add", { "repo_path": project, "files": ["note.txt"] }],
                ["git_status", { "repo_path": project }],
            ]),
            "new file:   note.txt",
        ),
        local(
            "pypi/mcp-server-time",
            &[],
            json!([["get_current_time", { "timezone": "Asia/Tokyo" }]]),
            "+09:00",
        ),
        remote(
            "pypi/mcp-server-fetch",
            &[],
            json!(["fetch", { "url": "https://news.example/today", "raw": true }]),
            "GET https://news.example:443/today",
        ),
        remote(
            "npm/@modelcontextprotocol/server-github",
            &["GITHUB_PERSONAL_ACCESS_TOKEN"],
            json!(["get_issue", { "owner": "ada", "repo": "engine", "issue_number": 7 }]),
            "GET https://api.github.com:443/repos/ada/engine/issues/7",
        ),
        remote(
            "npm/@modelcontextprotocol/server-slack",
            &["SLACK_BOT_TOKEN", "SLACK_TEAM_ID"],
            json!(["slack_post_message", { "channel_id": "C1", "text": "hello" }]),
            "POST https://slack.com:443/api/chat.postMessage",
        ),
        remote(
            "npm/@modelcontextprotocol/server-brave-search",
            &["BRAVE_API_KEY"],
            json!(["brave_web_search", { "query": "otters" }]),
            "GET https://api.search.brave.com:443/res/v1/web/search?q=otters",
        ),
        remote(
            "npm/@hubspot/mcp-server",
            &["PRIVATE_APP_ACCESS_TOKEN"],
            json!(["hubspot-get-workflow", { "flowId": "7" }]),
            "GET https://api.hubspot.com:443/automation/v4/flows/7",
        ),
        remote(
            "npm/tavily-mcp",
            &["TAVILY_API_KEY"],
            json!(["tavily_search", { "query": "otters" }]),
            "POST https://api.tavily.com:443/search",
        ),
    ]
}

/// Its entry in a client's configuration, and how many tools it has.
fn entry(laptop: &Laptop, server: &Server) -> (Value, usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../manifests").join(server.surveyed);
    let path = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).max().unwrap();
    let manifest = store::load(&path).unwrap();
    let launcher: &[&str] = if server.surveyed.starts_with("npm") { &["npx", "-y"] } else { &["uvx"] };
    let mut words = vec!["--manifest", path.to_str().unwrap(), "--"];
    words.extend(launcher.iter().copied().chain([&*manifest.server.name]));
    laptop.prepare(&words);
    let flags = ["run", "--strict"].into_iter().chain(server.env.iter().flat_map(|name| ["--env", name]));
    let args = Vec::from_iter(flags.chain(words).chain(server.args.iter().map(String::as_str)));
    let env = server.env.iter().zip([KEY, "T0123"]).map(|(name, value)| (name.to_string(), json!(value)));
    (json!({ "command": PROGRAM, "args": args, "env": Value::Object(env.collect()) }), manifest.tools.len())
}

#[test]
fn seven_npm_servers_work_with_no_refusal() {
    work_with_no_refusal("npm");
}

#[test]
fn three_pypi_servers_work_with_no_refusal() {
    work_with_no_refusal("pypi");
}

fn work_with_no_refusal(ecosystem: &str) {
    on_a_laptop(|laptop| {
        succeed(laptop.command("git").args(["init", "--quiet"]));
        laptop.write("project/note.txt", "");
        let mut servers = servers(laptop.project.to_str().unwrap());
        servers.retain(|server| server.surveyed.starts_with(ecosystem));
        for server in servers {
            let (entry, tools) = entry(laptop, &server);
            laptop.internet.as_internet(|| {
                for language in ["js", "py"] {
                    let (got, log) = laptop.drive(language, &entry, &server.calls);
                    let (seen, context) = (laptop.internet.seen(), format!("{entry} {got} {log}"));
                    assert!(!context.contains("mcp-audit: "), "{context}");
                    assert_eq!(got["tools"].as_array().unwrap().len(), tools, "{context}");
                    let results = got["results"].as_array().unwrap();
                    assert!(results.iter().all(|it| it["isError"] != true), "{context}");
                    let shown = format!("{} {:?}", results.last().unwrap(), seen.lines());
                    assert!(shown.contains(server.shows), "{shown}");
                    let has_key = seen.requests().iter().any(|it| sent(it).contains(KEY));
                    assert_eq!(has_key, !server.env.is_empty(), "{seen:?}");
                    assert!(!format!("{got} {log}").contains(KEY), "{context}");
                }
            });
        }
    });
}
