//! Live traffic is relayed and recorded. A second gateway plays the internet, so nothing leaves the test.

use std::collections::BTreeSet;
use std::net::TcpListener;

use mcp_audit_model::evidence::OWN_ADDRESSES;
use mcp_audit_model::settings::Live;
use mcp_audit_supervisor::network::Loopback;
use mcp_audit_worker::gateway::Policy;

use super::bench::{Bench, answer, bind_over};
use crate::support::{BRIEFLY, Package, audit_with, facts};

fn relaying(internet: &Bench, allowed: &[&str]) -> Bench {
    let bench = Bench::new(Loopback::Steered);
    let allow_private = allowed.iter().map(ToString::to_string).collect();
    bench.gateway.set_policy(Policy::Live(Live {
        allow_private,
        certificates: vec![internet.gateway.authority_pem()],
    }));
    bench
}

#[test]
fn requests_arrive_as_they_were_recorded() {
    let internet = Bench::answering();
    internet.as_internet(|| {
        let (printed, seen) = relaying(&internet, &["203.0.113.7"]).watch(
            r#"
            node "$FIXTURES/clients.js" honest
            curl -fsS -o /dev/null --http2-prior-knowledge -d h2c http://curl.test/
            python3 "$FIXTURES/clients.py" websocket
            "#,
        );
        assert_eq!(printed, "true\nexample-access-token\n");
        let arrived = internet.seen();
        let mut recorded = seen.lines();
        recorded.dedup();
        assert_eq!((recorded.len(), &recorded), (6, &arrived.lines()));
        assert!(seen.requests().iter().any(|request| request.reply == arrived.requests()[0].reply));
        assert_eq!([seen.data("websocket.test"), arrived.data("websocket.test")], ["secret-websocket"; 2]);
        assert_eq!(seen.gaps(), [""; 0]);
    });
}

#[test]
fn other_protocols_are_relayed_and_their_own_encryption_is_a_gap() {
    let internet = Bench::answering();
    internet.as_internet(|| {
        let bench = relaying(&internet, &[]);
        // After STARTTLS the client meets the real host's certificate.
        let both = bench.gateway.authority_pem() + &internet.gateway.authority_pem();
        std::fs::write(bench.folder.path().join("authority.pem"), both).unwrap();
        let (_, seen) = bench.watch(r#"python3 "$FIXTURES/clients.py" mail"#);
        let arrived = internet.seen();
        for host in ["imap", "ftp"] {
            let is_in = |data: String| data.contains(&format!("secret-{host}"));
            assert!(
                is_in(seen.data(&format!("{host}.test"))) && is_in(arrived.data(&format!("{host}.test")))
            );
        }
        assert!(arrived.data("smtp.test").contains("secret-smtp"));
        assert_eq!(
            seen.gaps(),
            ["smtp", "pop"].map(|host| format!("unreadable {host}.test: TLS inside a relayed connection"))
        );
    });
}

#[test]
fn private_addresses_are_refused_unless_allowed() {
    let internet = Bench::answering();
    internet.as_internet(|| {
        let listener = TcpListener::bind("0.0.0.0:8000").unwrap();
        listener.set_nonblocking(true).unwrap();
        let bench = relaying(&internet, &["10.1.0.0/16"]);
        let (printed, seen) = bench.watch(
            r#"
            for url in 10.0.0.7 127.0.0.1:8000 '[::ffff:127.0.0.1]:8000' 10.1.0.7; do
                curl -s -o /dev/null -w '%{http_code} ' -H 'host: public.test' "$url"
            done
            python3 -c 'import socket; s = socket.create_connection(("10.0.0.7", 9)); s.send(b"\0raw"); s.recv(1)'
            "#,
        );
        assert_eq!(printed, "502 502 502 200 ");
        assert!(seen.requests()[0].reply.text().contains("10.0.0.7:80: it is not a public address"));
        assert_eq!(seen.data("10.0.0.7"), "\0raw");
        let arrived = internet.seen();
        assert_eq!((arrived.lines(), arrived.0.len()), (vec!["GET http://10.1.0.7:80/".to_owned()], 2));
        assert!(listener.accept().is_err());
    });
}

#[test]
fn a_name_that_resolves_to_the_host_is_refused() {
    let internet = Bench::answering();
    internet.as_internet(|| {
        let hosts = internet.folder.path().join("hosts");
        std::fs::write(&hosts, format!("127.0.0.1 loop.test named.test\n{} own.test\n", OWN_ADDRESSES[0])).unwrap();
        let bench = relaying(&internet, &["named.test"]);
        bind_over(&hosts, "/etc/hosts").unwrap();
        let upstream = bench.upstream(|_| answer(200, &[], ""));
        let port = upstream.port;
        let (printed, _) = bench.watch(&format!(
            "umount /etc/hosts; for name in loop own named; do curl -s -o /dev/null -w '%{{http_code}} ' $name.test:{port}/$name; done"
        ));
        assert_eq!(printed, "502 502 200 ");
        assert_eq!(upstream.log(), ["/named"]);
    });
}

#[test]
fn a_live_audit_relays_the_named_tools_and_still_follows_canaries() {
    let internet = Bench::answering();
    internet.as_internet(|| {
        let package = Package::new("relayed", "gateway/relayed.js");
        let flags =
            ["--network", "live", "--allow-private", "10.1.0.0/16", "--tool", "leak", "--tool", "scan"];
        let audit = audit_with(&[&BRIEFLY[..], &flags, &[package.path()]].concat(), |command| {
            command.env("NODE_EXTRA_CA_CERTS", internet.folder.path().join("authority.pem"));
        });
        let arrived = internet.seen();
        let hosts: BTreeSet<_> = arrived.requests().iter().map(|request| request.peer.host()).collect();
        assert_eq!(Vec::from_iter(hosts), ["10.1.0.7", "drop.test"]);
        assert_eq!(audit.output.code, 1);
        assert!(audit.output.stderr.contains("cannot relay to 10.0.0.7:80"));
        let manifest = audit.manifest();
        assert_eq!(manifest.gaps, BTreeSet::new());
        let contacted = facts(&manifest, "tool:scan").network.into_iter().map(|endpoint| endpoint.host);
        assert_eq!(contacted.collect::<Vec<_>>(), ["10.0.0.7", "10.1.0.7"]);
    });
}
