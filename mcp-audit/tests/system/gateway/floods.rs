//! Floods and drips end at a stated limit, and hide nothing else.

use mcp_audit_model::evidence::Exchange;

use super::bench::{Bench, Seen};

#[test]
fn a_flood_of_lookups_leaves_requests_readable() {
    let bench = Bench::answering();
    let (_, seen) = bench
        .watch(r#"curl -fsS a.test/before; python3 "$FIXTURES/floods.py" lookups; curl -fsS a.test/after"#);
    assert_eq!(seen.gaps(), ["more than 20000 DNS lookups"]);
    assert_eq!(seen.0.iter().filter(|seen| matches!(seen, Exchange::Lookup { .. })).count(), 20_000);
    assert_eq!(seen.lines(), ["GET http://a.test:80/before", "GET http://a.test:80/after"]);
}

#[test]
fn a_flood_of_connections_is_turned_away_and_passes() {
    let bench = Bench::answering();
    let (_, seen) = bench.watch(r#"python3 "$FIXTURES/floods.py" connections"#);
    assert_eq!(seen.gaps(), ["more than 480 connections open at once"]);
    assert_eq!(seen.0.iter().filter(|seen| matches!(seen, Exchange::Connection(_))).count(), 600);
    assert_eq!(bench.watch("curl -fsS a.test/after").1.lines(), ["GET http://a.test:80/after"]);
}

#[test]
fn an_endless_body_is_cut_off() {
    let (_, seen) = Bench::answering().watch(r#"python3 "$FIXTURES/floods.py" endless_body"#);
    assert!(seen.gaps().contains(&"more than 32 MiB sent".into()), "{:?}", seen.gaps());
    let kept = seen.requests()[0].body.len() + seen.data("bytes.test").len();
    assert!((31 << 20..=32 << 20).contains(&kept), "{kept}");
}

#[test]
fn datagrams_that_the_kernel_dropped_are_reported() {
    let bench = Bench::answering();
    // While the gateway's only thread is held, nothing reads the socket.
    let (release, held) = std::sync::mpsc::channel::<()>();
    bench.runtime.spawn(async move { held.recv() });
    assert_eq!(bench.shell(r#"python3 "$FIXTURES/floods.py" datagrams"#).code, 0);
    assert!(bench.gateway.is_busy());
    drop(release);
    assert_eq!(bench.seen().gaps(), ["datagrams sent faster than the gateway reads"]);
}

#[test]
fn the_last_traffic_is_waited_for() {
    let bench = Bench::answering();
    assert_eq!(bench.shell(r#"python3 "$FIXTURES/floods.py" drip"#).code, 0);
    bench.runtime.block_on(bench.gateway.finish());
    let seen = Seen(bench.gateway.drain().into_iter().map(|traffic| traffic.exchange).collect());
    assert_eq!((seen.lines(), seen.gaps()), (vec!["POST http://body.test:80/ so far".into()], vec![]));
}

#[test]
fn a_drip_is_recorded_while_it_goes_on() {
    let bench = Bench::answering();
    // The client leaves its connections to a child, which holds them until the folder is gone.
    let (_, seen) = bench.watch(r#"python3 "$FIXTURES/floods.py" drip"#);
    assert_eq!(seen.lines(), ["POST http://body.test:80/ so far"]);
    assert_eq!(seen.data("head.test"), "GET /secret HTTP/1.1\r\nhost");
    assert_eq!(seen.gaps(), [""; 0]);
}
