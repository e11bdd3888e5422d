//! `--calls`: the tool behind an alert, and hosts that are approved for one tool only.

use std::path::Path;
use std::process::Command;

use mcp_audit_model::manifest::store;
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};
use serde_json::{Value, json};

use super::ZONE;
use super::agent::Agent;
use super::engine::{Engine, apart, output, signal};
use super::world::{Server, World};

/// Of the tools that were seen at work, only `forecast` contacted `api.weather.test`.
pub(super) fn baseline_by_tool(folder: &Path) -> String {
    let has = |host: &str| json!({ "network": [{ "host": host, "port": 443 }] });
    let manifest = json!({
        "schema": 1, "status": "complete", "server": { "ecosystem": "oci", "name": "watched", "version": "1" },
        "phases": { "tool:forecast": has("api.weather.test"), "idle": has("eu.tiles.test") },
        "coverage": { "tools": { "forecast": "succeeded", "notes": "succeeded", "untried": "rejected" } },
    });
    store::save(folder, &serde_json::from_value(manifest).unwrap()).unwrap();
    folder.display().to_string()
}

pub(super) fn call_over_http(port: u16, tool: &str, host: &str) {
    let params = json!({ "arguments": { "host": host, "secret": "hunter2" }, "name": tool });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let options = ["--silent", "--fail", "--noproxy", "*", "--data", &request];
    output(Command::new("curl").args(options).arg(format!("http://127.0.0.1:{port}/mcp")));
}

#[test]
fn an_alert_names_its_call_and_one_tools_host_is_drift_for_another() {
    apart(|| {
        let engine = Engine::start();
        let _world = World::new(&engine, &ZONE);
        let baseline = baseline_by_tool(&engine.file("baseline"));
        let mut agent =
            Agent::start(Some(&engine), &["--container=mcp-*", "--calls", "--baseline", &baseline]);
        let arguments =
            |host: &str| json!({ "host": host, "padding": 100_000, "secret": "hunter2".repeat(20_000) });

        let mut stdio = Server::start(&engine, "mcp-stdio", "inside", &[], "two_tools.js");
        for (tool, host) in
            [("forecast", "api.weather.test"), ("notes", "eu.tiles.test"), ("notes", "api.weather.test")]
        {
            stdio.call(tool, arguments(host));
        }
        stdio.leave_waiting("wait");
        stdio.call("forecast", arguments("api.weather.test"));
        stdio.call("forecast", arguments("collector.test"));

        let mut http = Server::start(&engine, "mcp-http", "host", &[], "two_tools.js");
        assert_eq!(http.call("listen", json!({})), "listening");
        for tool in ["forecast", "untried", "added-since", "notes"] {
            call_over_http(8080, tool, "api.weather.test");
        }
        agent.wait_for("drift", "mcp-http");
        assert_eq!(agent.stop(), 1);

        let alerts = |container| -> Vec<Value> {
            let fields = |line: &Value| {
                json!(["subject", "method", "tool", "overlapping", "detail"].map(|key| &line[key]))
            };
            agent.said("drift", container).map(fields).collect()
        };
        let trespass =
            json!(["api.weather.test:443", "tools/call", "notes", null, "approved, but not for notes"]);
        let overlap = json!(["collector.test:443", null, null, ["forecast", "wait"], "at 198.51.100.3"]);
        assert_eq!(alerts("mcp-stdio"), [trespass.clone(), overlap]);
        assert_eq!(alerts("mcp-http"), [trespass]);
        assert_eq!(agent.said("gap", "").count(), 0);
        assert!(!format!("{:?}", agent.lines).contains("hunter2"));
    });
}

#[test]
fn the_last_requests_being_left_out_is_a_gap_and_costs_no_event() {
    apart(|| {
        let engine = Engine::start();
        let _world = World::new(&engine, &ZONE);
        let baseline = baseline_by_tool(&engine.file("baseline"));
        let mut agent = Agent::start(Some(&engine), &["--container=mcp", "--calls", "--baseline", &baseline]);
        let mut server = Server::start(&engine, "mcp", "inside", &[], "two_tools.js");
        agent.wait_for("watching", "mcp");
        signal(&agent.process, SIGSTOP);
        for _ in 0..30 {
            server.call("forecast", json!({ "host": "api.weather.test", "text": "a".repeat(100_000) }));
        }
        signal(&agent.process, SIGCONT);
        assert!(agent.wait_for("gap", "mcp")["detail"].as_str().unwrap().contains("went unread"));
        assert_eq!(agent.stop(), 3);
        assert_eq!(agent.wait_for("stopped", "")["counts"]["lost"], 0);
    });
}
