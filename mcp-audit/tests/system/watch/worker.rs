//! The unprivileged process that judges, and what follows when it fails.

use std::fs;
use std::path::Path;

use mcp_audit_model::manifest::store;
use nix::sys::signal::{Signal, kill};
use procfs::process::{FDTarget, Process};
use serde_json::json;
use tempfile::TempDir;

use super::agent::Agent;
use super::engine::{Engine, apart, wait_until};
use super::output::run_in;
use super::world::{Server, World};
use super::{ZONE, baseline};
use crate::support::facts;
use crate::tracing::cgroup::Cgroup;

#[test]
fn the_process_that_judges_has_no_privilege_and_no_network() {
    let (cgroup, out) = (Cgroup::new(), TempDir::new().unwrap());
    let args = ["--cgroup", cgroup.path().to_str().unwrap(), "--out", out.path().to_str().unwrap()];
    let mut agent = Agent::start(None, &args);
    agent.wait_for("attached-late", "");
    let worker = Process::new(agent.worker().as_raw()).unwrap();
    let status = worker.status().unwrap();
    assert_eq!([status.ruid, status.euid, status.suid, status.rgid, status.egid, status.sgid], [61001; 6]);
    assert_eq!((status.capeff, status.capprm, status.nonewprivs), (0, 0, Some(1)));
    assert!(status.groups.is_empty(), "{status:?}");
    let network = |pid: i32| fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
    assert_ne!(network(worker.pid), network(agent.process.id() as i32));
    for descriptor in worker.fd().unwrap().flatten().filter(|it| it.fd > 2) {
        let is_ours = match &descriptor.target {
            FDTarget::AnonInode(kind) => !kind.contains("bpf"),
            target => matches!(target, FDTarget::Socket(_)),
        };
        assert!(is_ours, "it holds no file and no map: {descriptor:?}");
    }

    // A service manager signals it too, and the last manifest is still written.
    kill(agent.worker(), Signal::SIGTERM).unwrap();
    run_in(cgroup.path(), "uname; :");
    assert_eq!(agent.wait_for("seen", "")["subject"], "uname");
    agent.stop();
    let folder = out.path().join("local").join(cgroup.path().file_name().unwrap());
    let manifest = store::load(&folder.join("cgroup.json")).unwrap();
    assert_eq!(facts(&manifest, "running").programs.first().unwrap().program, "uname");
    assert!(!worker.is_alive());
}

#[test]
fn a_manifest_that_cannot_be_written_is_a_gap_and_is_written_later() {
    let (cgroup, out) = (Cgroup::new(), TempDir::new().unwrap());
    let obstacle = out.path().join("local");
    fs::write(&obstacle, "").unwrap();
    let (path, out) = (cgroup.path().to_str().unwrap(), out.path().to_str().unwrap());
    let mut agent = Agent::start(None, &["--cgroup", path, "--out", out, "--flush=1"]);
    run_in(cgroup.path(), "uname; :");
    agent.wait_for("seen", "");
    // The first of these may be of a flush that began before the program ran.
    let earlier = agent.said("gap", "").count();
    let gap = agent.wait_for_many(earlier + 2, "gap", "");
    assert!(gap["detail"].as_str().unwrap().starts_with("cannot write"), "{gap}");

    fs::remove_file(&obstacle).unwrap();
    let manifest = obstacle.join(cgroup.path().file_name().unwrap()).join("cgroup.json");
    wait_until("it is written", || fs::read_to_string(&manifest).is_ok_and(|text| text.contains("uname")));
}

/// Sends the worker of an enforcing agent a signal, and returns the gap with which the agent ends.
fn gap_after(signal: Signal) -> String {
    apart(|| {
        let engine = Engine::start();
        let _world = World::new(&engine, &ZONE);
        let facts = json!({ "network": [{ "host": "api.weather.test", "port": 443 }] });
        let baseline = baseline(&engine.file("baseline"), facts);
        let mut agent =
            Agent::start(Some(&engine), &["--container=mcp-*", "--baseline", &baseline, "--enforce"]);
        let mut early = Server::start(&engine, "mcp-early", "inside", &[], "puppet.js");
        assert_eq!(early.connect("api.weather.test", 443), "reached");
        agent.wait_for("watching", "mcp-early");

        let worker = agent.worker();
        kill(worker, signal).unwrap();
        let mut late = Server::start(&engine, "mcp-late", "inside", &[], "puppet.js");
        assert_eq!(late.connect("198.51.100.8", 443), "reached", "it does not wait for rules for ever");
        assert_eq!(agent.wait(), 3);
        assert!(!Path::new("/proc").join(worker.to_string()).exists());
        assert_eq!(early.connect("collector.test", 443), "reached", "the rules go with the agent");
        assert_eq!(agent.said("watching", "mcp-late").count(), 0);
        assert_eq!(agent.said("stopped", "").count(), 1);
        agent.wait_for("gap", "")["detail"].as_str().unwrap().into()
    })
}

#[test]
fn a_worker_that_dies_ends_the_agent_with_a_gap() {
    let gap = gap_after(Signal::SIGKILL);
    assert!(gap.starts_with("the unprivileged worker died, so nothing more is judged"), "{gap}");
}

#[test]
fn a_worker_that_stalls_ends_the_agent_with_a_gap_and_holds_up_no_container() {
    let gap = gap_after(Signal::SIGSTOP);
    assert!(gap.starts_with("the unprivileged worker stopped answering"), "{gap}");
}
