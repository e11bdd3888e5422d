//! Nothing vanishes between the record and the manifest.

use mcp_audit_model::manifest::Facts;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::example::play;

const TOKEN: &str = "env:GITHUB_TOKEN";

/// Counted from the record alone.
fn observations(record: &Record) -> u64 {
    let in_window = |window: &Window| {
        let Capture { events, losses, traffic, stderr, written, destroyed: _ } = &window.capture;
        let has_messages =
            window.call().is_some() || window.purpose == Purpose::Start || !window.chatter.is_empty();
        let listed = events.len() + traffic.len() + written.len();
        listed as u64 + u64::from(!stderr.is_empty()) + u64::from(has_messages) + losses.lost + losses.cut
    };
    record.windows().map(in_window).sum()
}

fn step() -> impl Strategy<Value = String> {
    let path = select(vec![
        "$HOME/.aws/credentials",
        "$WORK/a",
        "$WORK/a/b",
        "$WORK/.git/objects/ab",
        "$TMP/x.lock",
        "/usr/lib/libc.so.6",
        "/dev/null",
        "/app/node_modules/a/index.js",
        "/workspace/package.json",
        "/workspace/outside/decoy.txt",
        "/proc/7/status",
        "pipe:[1]",
        "$TMP/{env:NPM_TOKEN}",
    ]);
    let access = select(vec!["read", "write", "check", "mkdir", "delete"]);
    let outcome = select(vec!["allowed", "allowed", "missing", "failed", "denied"]);
    let address = select(vec![
        "215.0.0.1:443",
        "215.0.0.1:65535",
        "192.168.127.1:53",
        "127.0.0.1:80",
        "0.0.0.0:0",
        "/run/nscd/socket",
        "@a",
    ]);
    let operation = select(vec!["dial", "send", "bind", "listen"]);
    let text = select(vec!["plain", "{env:GITHUB_TOKEN}", "{random}", "[1,2]"]);
    let others = select(vec![
        "call a",
        "call b",
        "lane plain",
        "shell",
        "shutdown",
        "fork",
        "run git status",
        "exec /usr/local/bin/git missing",
        "lookup localhost",
        "lookup a.test",
        "lookup b.test",
        "try io-uring",
        "try mount",
        "login a.test {own:KEY}",
    ]);
    let carriers = select(vec!["request POST a.test /", "stderr", "content $WORK/a", "run curl"]);
    prop_oneof![
        (access, path, outcome).prop_map(|(access, path, outcome)| format!("{access} {path} {outcome}")),
        (operation, select(vec!["tcp", "udp"]), address)
            .prop_map(|(how, kind, to)| format!("{how} {kind} {to}")),
        (carriers, text).prop_map(|(carrier, text)| format!("{carrier} {text}")),
        others.prop_map(String::from),
    ]
}

fn peer() -> impl Strategy<Value = Peer> {
    let hosts = select(vec![RESOLVER, [127, 0, 0, 1].into(), [215, 0, 0, 1].into(), [203, 0, 113, 7].into()]);
    let ports = select(vec![0, 9, 53, 443, 65535]);
    (hosts, ports, select(vec![SocketKind::Tcp, SocketKind::Udp])).prop_map(|(host, port, transport)| Peer {
        connection: 999,
        address: (host, port).into(),
        name: None,
        transport,
    })
}

fn exchange() -> impl Strategy<Value = Exchange> {
    (peer(), 0..5).prop_map(|(peer, kind)| match kind {
        0 => Exchange::Connection(peer),
        1 => Exchange::Data { peer, data: "hello".into() },
        2 => Exchange::CertificateRejected(peer),
        3 => Exchange::Unreadable { peer, cause: "QUIC".into() },
        _ => Exchange::Limit { limit: "requests".into() },
    })
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn observations_are_facts_and_gaps_and_noise(
        steps in prop::collection::vec(step(), 0..40),
        exchanges in prop::collection::vec(exchange(), 0..3),
        lost in 0..2_u64,
    ) {
        let mut run = play(&steps);
        exchanges.into_iter().for_each(|exchange| _ = run.traffic(exchange));
        run.capture().losses.lost = lost;
        let Observations { account, gaps, phases, .. } = run.observe();
        prop_assert_eq!(account.total(), observations(&run.record), "{:?}", account);
        prop_assert_eq!(account.gaps > 0, !gaps.is_empty(), "{:?}", gaps);
        let is_empty = |facts: &Facts| *facts == Facts { folded: facts.folded.clone(), ..Facts::default() };
        prop_assert!(account.facts == 0 || !phases.values().all(is_empty));
    }

    #[test]
    fn a_canary_is_followed_to_any_address(peer in peer()) {
        let mut run = Run::started();
        let data = run.value(TOKEN).into();
        let flows = run.traffic(Exchange::Data { peer, data }).facts("startup", "flows");
        prop_assert_eq!((&flows[0]["canary"], &flows[0]["channel"]), (&json!(TOKEN), &json!("stream")));
    }
}

#[test]
fn what_a_limit_cuts_is_counted_as_a_gap() {
    let mut run = Run::started();
    (0..1200).for_each(|number| _ = run.lookup(&format!("{}.test", name(number))));
    let observed = run.observe();
    assert_eq!((observed.account.facts, observed.account.gaps, observed.gaps.len()), (1000, 200, 1));
    assert_eq!(observed.account.total(), observations(&run.record));
}

fn name(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

#[test]
fn no_noise_rule_hides_a_canary() {
    for steps in [
        &["write /app/a/__pycache__/{env:GITHUB_TOKEN}.pyc"][..],
        &["mkdir $TMP/{env:GITHUB_TOKEN} failed"],
        &["shutdown", "delete $TMP/{env:GITHUB_TOKEN}"],
        &["bind unix $TMP/{env:GITHUB_TOKEN}"],
        &["dial unix /run/nscd/{env:GITHUB_TOKEN}"],
        &["fork", "exec /tmp/{env:GITHUB_TOKEN} missing"],
    ] {
        let run = play(&Vec::from_iter(steps.iter().map(ToString::to_string)));
        let mut flows = run.observe().phases.into_values().flat_map(|facts| facts.flows);
        assert!(flows.any(|flow| flow.canary == TOKEN), "{steps:?}");
    }
}

#[test]
fn only_a_connect_can_be_address_sorting() {
    let network = |how: &str| play(&[format!("{how} udp 203.0.113.7:65535")]).facts("startup", "network");
    assert_eq!(network("dial"), json!([]));
    assert_eq!(network("send"), json!([{ "host": "203.0.113.7", "port": 65535, "transport": "udp" }]));
}
