//! `--enforce` and `--dry-run`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::agent::Agent;
use super::engine::{Engine, IMAGE, apart, signal, wait_until};
use super::world::{Server, World};
use super::{ZONE, baseline};

fn approved(engine: &Engine) -> String {
    let hosts = ["api.weather.test", "six.weather.test", "{arg:region}.tiles.test", "198.51.100.8"];
    baseline(
        &engine.file("baseline"),
        json!({ "network": hosts.map(|host| json!({ "host": host, "port": 443 })) }),
    )
}

#[test]
fn enforcement_blocks_an_upstream_and_allows_the_approved_one_at_once() {
    apart(|| {
        let engine = Engine::start();
        let world = World::new(&engine, &ZONE);
        let mut agent = Agent::start(
            Some(&engine),
            &["--container=mcp-*", "--baseline", &approved(&engine), "--enforce"],
        );
        let mut embedded = Server::start(&engine, "mcp-embedded", "inside", &[], "puppet.js");
        let mut direct = Server::start(&engine, "mcp-direct", "host", &[], "puppet.js");
        let mut over_tcp = Server::start(&engine, "mcp-tcp", "host", &["--dns-option=use-vc"], "puppet.js");
        let mut other = Server::start(&engine, "other", "inside", &[], "puppet.js");
        agent.wait_for_many(3, "watching", "");
        // It answers only after it has applied their rules. From then on the kernel needs no help.
        agent.metrics();
        signal(&agent.process, Signal::SIGSTOP);

        for (index, server) in [&mut embedded, &mut direct, &mut over_tcp].into_iter().enumerate() {
            assert_eq!(server.connect("198.51.100.1", 443), "EPERM", "it has not been looked up");
            let addresses = [10, 20].map(|first| format!("198.51.100.{}", first + index));
            for address in &addresses {
                world.point("api.weather.test", address);
                assert_eq!(server.connect("API.weather.test", 443), "reached");
            }
            assert_eq!(
                [server.connect("eu.tiles.test", 443), server.connect("198.51.100.8", 443)],
                ["reached"; 2]
            );
            assert_eq!(
                [server.connect("collector.test", 443), server.connect("api.weather.test", 5432)],
                ["EPERM"; 2]
            );
            assert_eq!(server.connect("::ffff:198.51.100.3", 443), "EPERM");
            let expected = [&addresses[0], &addresses[1], "198.51.100.4", "198.51.100.8"];
            assert_eq!(world.reached(), expected.map(|address| format!("{address} 443")));
        }
        assert_eq!(
            [direct.connect("six.weather.test", 443), direct.connect("six.collector.test", 443)],
            ["reached", "EPERM"]
        );
        assert_eq!(direct.connect("127.0.0.1", 5432), "EPERM", "its loopback is the host's");
        assert_eq!(embedded.connect("127.0.0.1", 5432), "ECONNREFUSED", "its loopback is its own");
        for connected in [false, true] {
            let mut send = |host| {
                embedded.call("datagram", json!({ "host": host, "port": 443, "connected": connected }))
            };
            assert_eq!([send("198.51.100.8"), send("198.51.100.3")], ["sent", "EPERM"]);
        }
        assert_eq!(
            embedded.call("datagram", json!({ "host": "127.0.0.1", "port": 4000, "from": 53 })),
            "EPERM"
        );
        assert_eq!(other.connect("collector.test", 443), "reached");
        assert_eq!(world.reached(), ["2001:db8::5 443", "198.51.100.3 443"]);

        signal(&agent.process, Signal::SIGCONT);
        agent.wait_for_many(3, "refused", "mcp-tcp");
        let expected = ["host 198.51.100.1:443", "host api.weather.test:5432", "host collector.test:443"];
        assert_eq!(agent.subjects("refused", "mcp-tcp"), expected);

        // These connect within a few milliseconds of their start, perhaps before their rules are known.
        let at_once = |name: &str, address: &str| {
            let script = format!("echo hello > /dev/tcp/{address}/443");
            let mut run = engine.run(name);
            run.args(["--rm", "--network=host", IMAGE, "timeout", "4", "bash", "-c", &script])
                .output()
                .unwrap()
                .status
                .success()
        };
        assert_eq!(
            [at_once("mcp-hasty", "198.51.100.3"), at_once("mcp-prompt", "198.51.100.8")],
            [false, true]
        );
        wait_until("the upstream has taken it", || {
            let reached = world.reached();
            assert!(reached.is_empty() || reached == ["198.51.100.8 443"], "{reached:?}");
            !reached.is_empty()
        });

        agent.process.kill().and_then(|()| agent.process.wait()).unwrap();
        assert_eq!(embedded.connect("collector.test", 443), "reached", "the rules go with the agent");
    });
}

#[test]
fn a_dry_run_names_what_it_would_refuse_and_refuses_nothing() {
    apart(|| {
        let engine = Engine::start();
        let _world = World::new(&engine, &ZONE);
        let mut agent =
            Agent::start(Some(&engine), &["--image=watched", "--baseline", &approved(&engine), "--dry-run"]);
        let mut server = Server::start(&engine, "mcp", "inside", &[], "puppet.js");
        agent.wait_for("watching", "mcp");
        agent.metrics();
        assert_eq!(
            [server.connect("api.weather.test", 443), server.connect("collector.test", 443)],
            ["reached"; 2]
        );
        assert_eq!(agent.stop(), 1);
        assert_eq!(agent.subjects("would-refuse", "mcp"), ["host collector.test:443"]);
        assert_eq!(agent.said("refused", "").count(), 0);
    });
}
