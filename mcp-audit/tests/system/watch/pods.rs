//! Pods, under a real containerd and a real Podman.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::ZONE;
use super::agent::Agent;
use super::calls::{baseline_by_tool, call_over_http};
use super::containerd::{Containerd, image_archive, mounts, remove_cgroups};
use super::engine::{IMAGE, apart, output, wait_until};
use super::world::{RESOLVER, World};
use crate::support::{command, run};

/// Has the server on a port contact its own host, another tool's host and an unknown one.
fn drift(port: u16) {
    wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    for (tool, host) in
        [("forecast", "api.weather.test"), ("notes", "api.weather.test"), ("notes", "collector.test")]
    {
        call_over_http(port, tool, host);
    }
}

fn alerts(agent: &Agent, event: &str) -> Vec<Value> {
    let fields =
        |line: &Value| json!(["namespace", "pod", "container", "tool", "subject"].map(|key| &line[key]));
    agent.said(event, "").map(fields).collect()
}

#[test]
fn drift_in_a_pod_is_alerted_with_its_name_and_its_tool() {
    apart(|| {
        let (mut containerd, world, folder) =
            (Containerd::start(), World::without_docker(&ZONE), TempDir::new().unwrap());
        let (socket, baseline) = (containerd.socket(), baseline_by_tool(folder.path()));
        containerd.run_pod(("shop", "early"), ("tier", "mcp"), 8080);
        let selection = ["--label=tier=mcp", "--namespace=tools", "--pod=shop/absent-*"];
        let args =
            [&selection[..], &["--cri", &socket, "--calls", "--enforce", "--baseline", &baseline]].concat();
        let mut agent = Agent::start(None, &args);
        let late = agent.wait_for("attached-late", "server");
        assert_eq!(
            json!([late["pod"], late["labels"], late["image"]]),
            json!(["early", { "tier": "mcp" }, IMAGE])
        );

        containerd.run_pod(("tools", "weather"), ("tier", "any"), 8081);
        containerd.run_pod(("shop", "other"), ("tier", "web"), 8082);
        assert_eq!(agent.wait_for("watching", "server")["baseline"], "oci:watched:1");
        [8081, 8082].into_iter().for_each(drift);
        assert_eq!(
            world.reached().iter().filter(|it| *it == "198.51.100.3 443").count(),
            1,
            "only the other pod"
        );
        containerd.remove_pods();
        agent.wait_for_many(2, "ended", "server");
        assert_eq!(agent.stop(), 1);

        let about = |host: &str| json!(["tools", "weather", "server", "notes", format!("{host}:443")]);
        assert_eq!(alerts(&agent, "drift"), ["api.weather.test", "collector.test"].map(about));
        assert_eq!(alerts(&agent, "refused"), [about("collector.test")]);
        assert_eq!(["gap", "unobservable", "watching"].map(|event| agent.said(event, "").count()), [0, 0, 1]);
        let wrong = run(command(folder.path()).args(["watch", "--namespace=*", "--cri=absent.sock"]));
        assert!(wrong.code == 2 && wrong.stderr.contains("containerRuntimeEndpoint"), "{wrong:?}");
    });
}

struct Podman {
    service: Option<Child>,
    folder: TempDir,
}

impl Podman {
    fn command(&self) -> Command {
        let (mut command, at) = (Command::new("podman"), self.folder.path().display());
        command.args(["root", "runroot", "tmpdir"].map(|name| format!("--{name}={at}/{name}")));
        command.args([
            "--storage-driver=vfs",
            "--cgroup-manager=cgroupfs",
            "--events-backend=file",
            "--runtime=runc",
        ]);
        command.env("CONTAINERS_CONF", self.folder.path().join("containers.conf")).stdin(Stdio::null());
        command
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        let _ = self.command().args(["pod", "rm", "--all", "--force", "--time=0"]).output();
        let _ = self.service.as_mut().map(|service| service.kill().and_then(|()| service.wait()));
        remove_cgroups(self.folder.path().file_name().unwrap().as_ref());
    }
}

#[test]
fn podmans_containers_are_selected_by_their_pod() {
    apart(|| {
        let mut podman = Podman { service: None, folder: TempDir::with_prefix_in("podman", "/tmp").unwrap() };
        let (_world, folder) = (World::without_docker(&ZONE), podman.folder.path().to_owned());
        // Its usual limits are higher than a test's own may be.
        let config = format!(
            "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n[engine]\nlock_type = 'file'\n[network]\nnetwork_config_dir = '{}'",
            folder.display()
        );
        std::fs::write(folder.join("containers.conf"), config).unwrap();
        output(podman.command().args(["load", "--input"]).arg(image_archive(&folder)));
        let socket = folder.join("socket").display().to_string();
        podman.service = Some(
            podman
                .command()
                .args(["system", "service", "--time=0", &format!("unix://{socket}")])
                .spawn()
                .unwrap(),
        );
        wait_until("Podman listens", || std::os::unix::net::UnixStream::connect(&socket).is_ok());
        let baseline = baseline_by_tool(&folder.join("baseline"));
        let mut agent =
            Agent::start(None, &["--podman", &socket, "--pod=weather", "--calls", "--baseline", &baseline]);

        for (pod, port) in [("weather", 8080), ("other", 8081)] {
            let parent = format!("--cgroup-parent=/{}", folder.file_name().unwrap().display());
            output(podman.command().args([
                "pod",
                "create",
                "--infra=false",
                "--label=tier=mcp",
                &parent,
                "--name",
                pod,
            ]));
            let mut run = podman.command();
            run.args([
                "run",
                "--detach",
                "--pull=never",
                "--network=host",
                "--dns",
                RESOLVER,
                "--pod",
                pod,
                &parent,
            ]);
            run.args([format!("--name={pod}-server"), format!("--env=PORT={port}")]);
            run.args(mounts().map(|(host, inside)| format!("--volume={host}:{inside}:ro")));
            output(run.args([IMAGE, "node", "/srv/index.js"]));
            drift(port);
        }
        assert_eq!(agent.wait_for_many(2, "drift", "")["labels"], json!({ "tier": "mcp" }));
        assert_eq!(agent.stop(), 1);
        let about = |host: &str| json!([null, "weather", "weather-server", "notes", format!("{host}:443")]);
        assert_eq!(alerts(&agent, "drift"), ["api.weather.test", "collector.test"].map(about));
        assert_eq!(["gap", "unobservable", "engine-lost"].map(|event| agent.said(event, "").count()), [0; 3]);
    });
}
