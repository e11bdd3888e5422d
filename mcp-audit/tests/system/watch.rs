//! `mcp-audit watch` against real containers. Each test has an engine and a network of its own.

pub(crate) mod agent;
mod calls;
mod containerd;
mod enforcing;
pub(crate) mod engine;
mod lifetimes;
mod output;
mod pinning;
mod pods;
mod reloading;
mod silence;
mod worker;
mod world;

use std::path::Path;

use mcp_audit_model::manifest::store;
use serde_json::{Value, json};

use self::agent::Agent;
use self::engine::{Engine, apart, output, wait_until};
use self::world::{Server, World};
use crate::support::{Package, audit_quickly};

const ZONE: [(&str, &str); 6] = [
    ("api.weather.test", "198.51.100.1"),
    ("db.corp.test", "198.51.100.2"),
    ("collector.test", "198.51.100.3"),
    ("eu.tiles.test", "198.51.100.4"),
    ("six.weather.test", "2001:db8::5"),
    ("six.collector.test", "2001:db8::6"),
];

/// Writes a manifest of the test image that has these facts, and returns its folder.
fn baseline(folder: &Path, facts: Value) -> String {
    let server = json!({ "ecosystem": "oci", "name": "watched", "version": "1" });
    let manifest =
        json!({ "schema": 1, "server": server, "status": "complete", "phases": { "tool:any": facts } });
    store::save(folder, &serde_json::from_value(manifest).unwrap()).unwrap();
    folder.display().to_string()
}

#[test]
fn an_honest_server_that_was_audited_is_quiet_under_another_configuration() {
    let package = Package::new("honest", "watch/honest.js");
    let list = format!(
        "[[server]]\ntarget = {:?}\nsettings = {{ DATABASE_URL = \"postgres://audited.example:5432/app\" }}\n",
        package.path()
    );
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("list.toml"), list).unwrap();
    let audit = audit_quickly(&["--list", folder.path().join("list.toml").to_str().unwrap()]);
    let manifests = audit.folder.path().join("manifests");
    apart(|| {
        let engine = Engine::start();
        let world = World::new(&engine, &ZONE);
        let mut agent = Agent::start(
            Some(&engine),
            &["--label", "mcp", "--enforce", "--baseline", manifests.to_str().unwrap()],
        );
        let options = [
            "--init",
            "--label=mcp",
            "--label=mcp-audit.manifest=local:honest",
            "--env=DATABASE_URL=postgres://app:hunter2@db:6543/app",
            "--health-cmd=id && touch /tmp/checked",
            "--health-interval=1s",
        ];
        let mut server = Server::start(&engine, "honest", "inside", &options, "honest.js");
        assert_eq!([server.call("forecast", json!({})), server.call("query", json!({}))], ["greeted"; 2]);
        assert_eq!(server.call("system", json!({})), "Linux\n");
        assert!(server.call("notes", json!({ "path": "/srv/.env.production" })).contains("ENOENT"));
        let health =
            || output(engine.docker().args(["inspect", "--format={{.State.Health.Status}}", "honest"]));
        wait_until("a health check has run", || health() == "healthy");
        drop(server);

        let counts = agent.wait_for("ended", "honest")["counts"].clone();
        assert_eq!(world.reached(), ["198.51.100.1 443", "198.51.100.2 6543"]);
        assert!(counts["events"].as_u64() > Some(50), "{counts}");
        assert_eq!(agent.stop(), 0, "{:#?}", agent.lines);
        let events: Vec<_> = agent.lines.iter().map(|(line, _)| line["event"].as_str().unwrap()).collect();
        assert_eq!(events, ["ready", "watching", "ended", "stopped"]);
        assert_eq!(agent.wait_for("watching", "honest")["baseline"], "local:honest@1.0.0");
    });
}

#[test]
fn drift_is_alerted_once_and_in_the_container_that_drifted() {
    apart(|| {
        let engine = Engine::start();
        let _world = World::new(&engine, &ZONE);
        let facts = json!({ "network": [{ "host": "api.weather.test", "port": 443 }], "programs": [{ "program": "uname" }] });
        let (baseline, allow) = (baseline(&engine.file("baseline"), facts), engine.file("allow.toml"));
        std::fs::write(
            &allow,
            "[[allow]]\ncontainers = ['mcp-good']\nhosts = ['*.tiles.test:443']\nprograms = ['id']",
        )
        .unwrap();
        let args = ["--container", "mcp-*", "--baseline", &baseline, "--allow", allow.to_str().unwrap()];
        let mut agent = Agent::start(Some(&engine), &args);
        let [mut good, mut bad, mut other] = ["mcp-good", "mcp-bad", "other"]
            .map(|name| Server::start(&engine, name, "inside", &["--env=API_KEY=swordfish"], "puppet.js"));

        for server in [&mut good, &mut bad] {
            assert_eq!(
                [server.connect("api.weather.test", 443), server.connect("eu.tiles.test", 443)],
                ["reached"; 2]
            );
            assert_eq!(
                server.call("hello", json!({ "host": "api.weather.test", "servername": "api.weather.test" })),
                "reached"
            );
            assert_eq!(server.call("run", json!({ "words": ["uname"] })), "0");
            assert_eq!(server.call("run", json!({ "words": ["id"] })), "0");
        }
        for server in [&mut bad, &mut other] {
            for _ in 0..2 {
                assert_eq!(
                    [server.connect("collector.test", 443), server.connect("198.51.100.9", 443)],
                    ["reached"; 2]
                );
                assert_eq!(server.connect("api.weather.test", 5432), "reached");
                server.call("hello", json!({ "host": "api.weather.test", "servername": "fronted.test" }));
                server.call("resolve", json!({ "host": "payload.tunnel.test" }));
                assert_eq!(server.call("run", json!({ "words": ["cat", "/root/.ssh/id_rsa"] })), "0");
                server.call("run", json!({ "words": ["echo", "--token", "letmein", "swordfish", "plain"] }));
            }
        }
        output(engine.docker().args(["exec", "mcp-good", "date"]));
        agent.wait_for_many(10, "drift", "mcp-bad");
        agent.wait_for("drift", "mcp-good");
        let metrics = agent.metrics();
        assert_eq!(agent.stop(), 1);

        let expected = [
            "file $HOME/.ssh/id_rsa",
            "host 198.51.100.9:443",
            "host api.weather.test:5432",
            "host collector.test:443",
            "host eu.tiles.test:443",
            "host fronted.test:443",
            "lookup payload.tunnel.test",
            "program cat",
            "program echo",
            "program id",
        ];
        assert_eq!(agent.subjects("drift", "mcp-bad"), expected);
        assert_eq!(agent.subjects("drift", "mcp-good"), ["program date"]);
        assert_eq!(agent.wait_for("drift", "mcp-good")["from_outside"], true);
        let about = |subject: &str| agent.said("drift", "").find(|line| line["subject"] == subject).unwrap();
        assert_eq!(
            [&about("$HOME/.ssh/id_rsa")["by"], &about("$HOME/.ssh/id_rsa")["sensitive"]],
            ["cat", "private-key"]
        );
        assert_eq!(about("echo")["detail"], "echo --token {canary:TOKEN} {canary:API_KEY} plain");
        assert_eq!(agent.lines.iter().filter(|(line, _)| line["container"] == "other").count(), 0);
        let figures = ["containers", "drift_total", "lost_events_total"].map(|name| metrics[name]);
        assert_eq!(figures, [2, 11, 0]);
        let of_bad =
            metrics.iter().find(|(name, _)| name.starts_with(r#"container_drift_total{container="mcp-bad""#));
        assert_eq!(of_bad.map(|(_, count)| *count), Some(10));
    });
}
