//! `--pin` and `--lift`: rules that outlive the agent.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use serde_json::json;
use tempfile::TempDir;

use super::agent::Agent;
use super::engine::{Engine, apart};
use super::world::{Server, World};
use super::{ZONE, baseline};
use crate::support::{command, run};

/// Whatever is pinned in it goes with it.
struct BpfFileSystem(TempDir);

impl BpfFileSystem {
    fn mount() -> Self {
        let folder = TempDir::new().unwrap();
        mount(Some("bpf"), folder.path(), Some("bpf"), MsFlags::empty(), None::<&str>).unwrap();
        Self(folder)
    }
}

impl Drop for BpfFileSystem {
    fn drop(&mut self) {
        let _ = umount2(self.0.path(), MntFlags::MNT_DETACH);
    }
}

#[test]
fn a_refused_connection_stays_refused_from_a_kill_through_takeovers_until_it_is_lifted() {
    apart(|| {
        let (engine, mounted) = (Engine::start(), BpfFileSystem::mount());
        let (world, pins) = (World::new(&engine, &ZONE), mounted.0.path().join("pins"));
        let approve =
            |host: &str| baseline(&engine.file(host), json!({ "network": [{ "host": host, "port": 443 }] }));
        let [weather, tiles] = ["api.weather.test", "eu.tiles.test"].map(approve);
        let start = |baseline: &str| {
            let args =
                ["--container=mcp-*", "--enforce", "--baseline", baseline, "--pin", pins.to_str().unwrap()];
            Agent::start(Some(&engine), &args)
        };
        let lift = || run(command(&engine.file("")).args(["watch", "--lift"]).arg(&pins));
        let mut first = start(&weather);
        let [mut server, mut insistent] = ["mcp-server", "mcp-insistent"]
            .map(|name| Server::start(&engine, name, "inside", &[], "puppet.js"));
        first.wait_for_many(2, "watching", "");
        first.metrics();
        let refused = lift();
        assert!(refused.code == 2 && refused.stderr.contains("stop that first"), "{refused:?}");

        /// Ends the other thread, even if this one fails.
        struct Done<'a>(&'a AtomicBool);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let is_done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let _done = Done(&is_done);
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    assert_eq!(insistent.connect("198.51.100.3", 443), "EPERM");
                }
            });
            first.process.kill().and_then(|()| first.process.wait()).unwrap();
            assert_eq!(server.connect("collector.test", 443), "EPERM");
            assert_eq!(server.connect("api.weather.test", 443), "reached", "lookups work with no agent");

            let mut second = start(&weather);
            second.wait_for("taken-over", "");
            assert_eq!(server.connect("198.51.100.1", 443), "reached", "it need not look it up again");
            assert_eq!(server.connect("eu.tiles.test", 443), "EPERM");
            assert_eq!(second.stop(), 1);
            assert_eq!(second.subjects("drift", "mcp-server"), ["host eu.tiles.test:443"]);

            start(&tiles).wait_for("taken-over", "");
            assert_eq!(
                [server.connect("198.51.100.1", 443), server.connect("eu.tiles.test", 443)],
                ["EPERM", "reached"]
            );
        });
        assert_eq!(world.reached(), ["198.51.100.1 443", "198.51.100.1 443", "198.51.100.4 443"]);
        assert_eq!(fs::read_dir(&pins).unwrap().count(), 1);

        assert!(lift().stderr.starts_with("lifted"));
        assert_eq!(server.connect("collector.test", 443), "reached");
        assert_eq!(fs::read_dir(&pins).unwrap().count(), 0);
        assert!(lift().stderr.starts_with("no rules"));
        let args = ["watch", "--cgroup=/absent", "--enforce", "--baseline", &tiles, "--pin=pins"];
        let elsewhere = run(command(&engine.file("")).args(args));
        assert!(elsewhere.code == 2 && elsewhere.stderr.contains("mount -t bpf"), "{elsewhere:?}");
    });
}
