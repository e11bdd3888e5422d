//! Baselines that change while the agent runs, in a folder and in a signed feed.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::agent::Agent;
use super::engine::{Engine, apart, output};
use super::output::run_in;
use super::world::{Server, World};
use super::{ZONE, baseline};
use crate::support::{command, run, succeed};
use crate::tracing::cgroup::Cgroup;

#[test]
fn a_changed_baseline_applies_to_a_running_container_and_a_bad_one_does_not() {
    apart(|| {
        let engine = Engine::start();
        let _world = World::new(&engine, &ZONE);
        let folder = engine.file("baseline");
        let approve = |hosts: [&str; 2]| {
            baseline(&folder, json!({ "network": hosts.map(|host| json!({ "host": host, "port": 443 })) }))
        };
        let args = [
            "--container=mcp",
            "--enforce",
            "--reload=1",
            "--baseline",
            &approve(["api.weather.test", "db.corp.test"]),
        ];
        let mut agent = Agent::start(Some(&engine), &args);
        let mut server = Server::start(&engine, "mcp", "inside", &[], "puppet.js");
        let mut tries = |hosts: [&str; 3]| hosts.map(|host| server.connect(host, 443));
        assert_eq!(
            tries(["api.weather.test", "db.corp.test", "eu.tiles.test"]),
            ["reached", "reached", "EPERM"]
        );

        approve(["api.weather.test", "eu.tiles.test"]);
        agent.wait_for("reloaded", "");
        let looked_up = ["198.51.100.1", "198.51.100.2", "198.51.100.4"];
        assert_eq!(tries(looked_up), ["reached", "EPERM", "reached"]);

        let manifest = folder.join("oci/watched/1.json");
        let text = fs::read_to_string(&manifest).unwrap();
        let replace = |text: &str| {
            fs::write(engine.file("new"), text)
                .and_then(|()| fs::rename(engine.file("new"), &manifest))
                .unwrap();
        };
        replace("{");
        let gap = agent.wait_for("gap", "")["detail"].to_string();
        assert!(gap.contains("1.json") && gap.contains("stay in force"), "{gap}");
        assert_eq!(
            (tries(looked_up), agent.metrics()["reload_failed"]),
            (["reached", "EPERM", "reached"].map(String::from), 1)
        );

        replace(&text.replace("watched", "another"));
        assert!(
            agent.wait_for("gap", "mcp")["detail"]
                .as_str()
                .unwrap()
                .starts_with("it keeps its earlier rules")
        );
        assert_eq!(tries(looked_up), ["reached", "EPERM", "reached"]);
        agent.stop();
        assert_eq!(agent.subjects("drift", "mcp"), ["host db.corp.test:443", "host eu.tiles.test:443"]);
    });
}

#[test]
fn baselines_come_from_a_feed_only_while_it_is_signed_with_the_key() {
    let (cgroup, folder) = (Cgroup::new(), TempDir::new().unwrap());
    let at = |name: &str| folder.path().join(name).display().to_string();
    for key in ["ours", "theirs"] {
        output(Command::new("openssl").args(["genpkey", "-algorithm", "ed25519", "-out", &at(key)]));
    }
    output(Command::new("openssl").args(["pkey", "-pubout", "-in", &at("ours"), "-out", &at("ours.pub")]));
    // A link is replaced in one step, so that no reading finds half a feed.
    let publish = |program: &str, key: &str| {
        let manifests =
            baseline(&folder.path().join("manifests"), json!({ "programs": [{ "program": program }] }));
        succeed(command(folder.path()).args(["report", &manifests, "--out", program, "--sign-key", key]));
        std::os::unix::fs::symlink(program, at("next"))
            .and_then(|()| fs::rename(at("next"), at("feed")))
            .unwrap();
    };
    publish("uname", "ours");
    let (feed, key) = (at("feed"), at("ours.pub"));
    let args = [
        "--cgroup",
        cgroup.path().to_str().unwrap(),
        "--manifest=oci:watched",
        "--reload=1",
        "--feed",
        &feed,
        "--key",
        &key,
    ];
    let mut agent = Agent::start(None, &args);
    run_in(cgroup.path(), "uname; :");

    publish("id", "theirs");
    assert!(agent.wait_for("gap", "")["detail"].as_str().unwrap().starts_with("cannot use the feed"));
    run_in(cgroup.path(), "id; :");
    let refused = run(command(folder.path()).arg("watch").args(args));
    assert!(refused.code == 2 && refused.stderr.contains("cannot use the feed"), "{refused:?}");

    publish("date", "ours");
    agent.wait_for("reloaded", "");
    run_in(cgroup.path(), "date; :");
    agent.stop();
    // The second shell to enter is no entry point.
    assert_eq!(agent.subjects("drift", ""), ["program bash", "program id"]);
}

#[test]
fn what_is_being_learnt_is_never_reloaded_as_a_baseline() {
    let (cgroup, folder) = (Cgroup::new(), TempDir::new().unwrap());
    let (out, learnt) = (folder.path().to_str().unwrap(), folder.path().join("local"));
    let approved = baseline(&learnt, json!({}));
    let place =
        ["--cgroup", cgroup.path().to_str().unwrap(), "--manifest=oci:watched", "--reload=1", "--flush=1"];
    let mut agent = Agent::start(None, &[&place[..], &["--out", out, "--baseline", &approved]].concat());
    run_in(cgroup.path(), "uname; :");
    assert!(agent.wait_for("gap", "")["detail"].as_str().unwrap().contains("would approve all drift"));
    agent.stop();
    assert_eq!(agent.said("reloaded", "").count(), 0);
}
