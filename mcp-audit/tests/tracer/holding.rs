//! What `watch` adds to the tracer: cgroups followed from their making, host names, and rules.

use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use hickory_proto::op::{Message, OpCode, Query};
use hickory_proto::rr::rdata::CNAME;
use hickory_proto::rr::{Name, RData, Record, RecordType};
use mcp_audit_model::evidence::Action;
use mcp_audit_supervisor::tracer::{Feed, Holding, Permits, Signal, Slot};

use crate::calls::*;
use crate::cgroup::Cgroup;
use crate::scene::start;

/// A feed that has held one new cgroup, whose connections wait for their rules.
fn hold() -> (Feed, Slot, Cgroup, Cgroup) {
    let parent = Cgroup::new();
    let parents = vec![parent.path().metadata().unwrap().ino()];
    let holding = Holding { parents, guards: true, delays: true, ..Holding::default() };
    let mut feed = Feed::start(&holding).unwrap_or_else(|error| panic!("{error}"));
    feed.tap(parent.path()).unwrap();
    let cgroup = Cgroup::under(parent.path());
    let [held] = feed.collect().held.try_into().unwrap();
    assert!(cgroup.path().ends_with(&held.path[1..]) && held.id == cgroup.path().metadata().unwrap().ino());
    (feed, held.slot, cgroup, parent)
}

/// What the cgroup programs have said.
fn sightings(feed: &mut Feed, slot: Slot) -> Vec<String> {
    feed.collect();
    let describe = |signal| match signal {
        Signal::Event(_) | Signal::Stream(_) => None,
        Signal::Answer { name, address: None, resolver, .. } => Some(format!("{resolver} answers {name}")),
        Signal::Answer { name, address: Some(address), .. } => Some(format!("{name} is {address}")),
        Signal::Hello { name, to, .. } => Some(format!("hello {name} at {to}")),
        Signal::Refused { to, .. } => Some(format!("refused {to}")),
    };
    feed.take(slot).into_iter().filter_map(describe).collect()
}

fn answer(name: &str, address: &str) -> Vec<u8> {
    let [name, alias] = [name, "edge.cdn.test."].map(|name| Name::from_ascii(name).unwrap());
    let mut answer = Message::response(7, OpCode::Query);
    answer.add_query(Query::query(name.clone(), RecordType::A));
    answer.add_answer(Record::from_rdata(name, 0, RData::CNAME(CNAME(alias.clone()))));
    answer.add_answer(Record::from_rdata(alias, 0, address.parse::<std::net::IpAddr>().unwrap().into()));
    answer.to_vec().unwrap()
}

#[expect(deprecated, reason = "this hello needs no post-quantum key exchange")]
fn client_hello(name: &'static str) -> Vec<u8> {
    let config =
        rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(rustls::RootCertStore::empty());
    let (config, mut hello) = (Arc::new(config.with_no_client_auth()), Vec::new());
    rustls::ClientConnection::new(config, name.try_into().unwrap()).unwrap().write_tls(&mut hello).unwrap();
    hello
}

fn is_refused(address: &str) -> bool {
    TcpStream::connect(address).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

#[test]
fn an_answer_from_the_resolver_opens_the_approved_port_of_an_approved_name() {
    let (mut feed, slot, cgroup, _parent) = hold();
    let names = vec![("api.test".into(), 443), ("*.tiles.test".into(), 0)];
    let permits = Permits { names, resolvers: vec![[127, 0, 0, 53].into()], ..Permits::default() };
    feed.guards.install(slot, &permits).unwrap();
    feed.guards.apply(slot, false);
    let answers = [
        (1, answer("api.test.", "127.0.0.2")),
        (0, answer("API.test.", "127.0.0.3")),
        (0, answer("a.b.tiles.test.", "::1")),
        (0, answer("tiles.test.", "127.0.0.4")),
        (0, answer("api.test.", "127.0.0.5")[..30].to_vec()),
    ];
    let hello = client_hello("api.test");
    // These sockets are made outside the cgroup, and so stand for other machines.
    let prepare = || {
        (
            ["127.0.0.53:53", "127.0.0.54:53"].map(|at| UdpSocket::bind(at).unwrap()),
            TcpListener::bind("[::]:443").unwrap(),
        )
    };
    let pid = start(&cgroup, prepare, |(resolvers, _upstream)| {
        let asker = UdpSocket::bind("127.0.0.1:0").unwrap();
        for (resolver, answer) in &answers {
            resolvers[*resolver].send_to(answer, asker.local_addr().unwrap()).unwrap();
            asker.recv(&mut [0; 512]).unwrap();
        }
        assert!(!is_refused("[::1]:8080"));
        assert!(["127.0.0.2:443", "127.0.0.3:80", "127.0.0.4:443"].into_iter().all(is_refused));
        TcpStream::connect("127.0.0.3:443").unwrap().write_all(&hello).unwrap();
    });
    assert_eq!(wait_for(pid), 0);
    let expected = [
        "127.0.0.54 answers api.test",
        "api.test is 127.0.0.2",
        "127.0.0.53 answers api.test",
        "api.test is 127.0.0.3",
        "127.0.0.53 answers a.b.tiles.test",
        "a.b.tiles.test is ::1",
        "127.0.0.53 answers tiles.test",
        "tiles.test is 127.0.0.4",
        "127.0.0.53 answers api.test",
        "refused 127.0.0.2:443",
        "refused 127.0.0.3:80",
        "refused 127.0.0.4:443",
        "hello api.test at 127.0.0.3:443",
    ];
    assert_eq!(sightings(&mut feed, slot), expected);
}

#[test]
fn a_connection_made_before_the_rules_waits_for_them() {
    let (mut feed, slot, cgroup, _parent) = hold();
    feed.guards.delay(slot);
    let pid = start(
        &cgroup,
        || TcpListener::bind("0.0.0.0:443").unwrap(),
        |upstream| {
            for address in ["127.0.0.2:443", "127.0.0.3:443"] {
                let address = nix::sys::socket::SockaddrStorage::from(address.parse::<SocketAddr>().unwrap());
                let socket = must!(SYS_socket, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
                assert_eq!(nix::sys::socket::connect(socket as i32, &address), Err(nix::Error::EINPROGRESS));
            }
            must!(SYS_kill, sys!(SYS_getpid), SIGSTOP);
            assert_eq!(upstream.accept().unwrap().0.local_addr().unwrap().to_string(), "127.0.0.3:443");
        },
    );
    must!(SYS_wait4, pid, 0, WUNTRACED, 0);
    let permits = Permits { ranges: vec![("127.0.0.3/32".parse().unwrap(), 443)], ..Permits::default() };
    feed.guards.install(slot, &permits).unwrap();
    feed.guards.apply(slot, false);
    must!(SYS_kill, pid, SIGCONT);
    assert_eq!(wait_for(pid), 0);
}

#[test]
fn a_cgroup_inside_a_followed_one_is_not_held_away_from_it() {
    let parent = Cgroup::new();
    let mut feed = Feed::start(&Holding { containers: true, ..Holding::default() }).unwrap();
    let id = "0123456789abcdef".repeat(4);
    let names = [
        id.clone(),
        format!("docker-{id}.scope"),
        format!("cri-containerd-{id}.scope"),
        format!("libpod-{id}"),
        format!("libpod-conmon-{id}.scope"),
        id.replace('0', "g"),
        format!("x{id}"),
    ];
    let cgroups = names.map(|name| Cgroup::at(parent.path().join(name)));
    let inner = Cgroup::at(cgroups[0].path().join(&id));
    let ours = parent.path().file_name().unwrap().to_str().unwrap();
    let held: Vec<_> = feed.collect().held.into_iter().filter(|held| held.path.contains(ours)).collect();
    let ids =
        |cgroups: &[Cgroup]| cgroups.iter().map(|it| it.path().metadata().unwrap().ino()).collect::<Vec<_>>();
    assert_eq!(held.iter().map(|held| held.id).collect::<Vec<_>>(), ids(&cgroups[..4]));

    assert_eq!(wait_for(start(&inner, || (), |()| _ = sys!(SYS_open, c"/inner", O_RDONLY))), 0);
    feed.collect();
    let is_it = |signal: &Signal| matches!(signal, Signal::Event(it) if matches!(&it.action, Action::File { path, .. } if path == "/inner"));
    assert!(feed.take(held[0].slot).iter().any(is_it));
}
