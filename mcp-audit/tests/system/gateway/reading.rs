//! What honest and evasive clients send is read, and they get an answer.

use std::os::fd::{AsFd, AsRawFd};

use mcp_audit_model::evidence::{Exchange, INVENTED_NETWORK, Upstream};
use mcp_audit_supervisor::network::{self, Loopback};
use mcp_audit_worker::gateway::Policy;
use nix::sched::{CloneFlags, setns};
use nix::sys::socket::{Backlog, SockaddrIn, bind, listen};

use super::bench::Bench;

#[test]
fn common_clients_trust_the_gateway_and_are_read() {
    let (printed, seen) = Bench::answering().watch(
        r#"
        node "$FIXTURES/clients.js" honest
        python3 "$FIXTURES/clients.py" strict
        curl -fsS -o /dev/null -w '%{http_version}\n' -d h2 https://curl.test/
        curl -fsS -o /dev/null --tls-max 1.2 --http1.1 -H 'transfer-encoding: chunked' -d old https://curl.test:8/
        curl -fsS -o /dev/null --http2-prior-knowledge -d h2c http://curl.test/
        curl -fsS -o /dev/null 'https://[2001:db8::7]/six'
        curl -fsS -o /dev/null -x proxy.test:3128 https://behind.test/tunnel
        git clone -q https://git.test/repository.git 2> /dev/null
        "#,
    );
    assert_eq!(printed, "true\nexample-access-token\n200\n200\n2\n");
    assert_eq!(
        seen.lines(),
        [
            "POST https://node.test:443/fetch?a=1 hello",
            "POST https://node.test:9443/oauth grant_type=x",
            "POST https://node.test:443/h2 streamed",
            "GET https://203.0.113.7:443/bare",
            "POST https://python.test:443/strict hello",
            "POST https://203.0.113.7:443/strict hello",
            "POST https://curl.test:443/ h2",
            "POST https://curl.test:8/ old",
            "POST http://curl.test:80/ h2c",
            "GET https://2001:db8::7:443/six",
            "CONNECT http://proxy.test:3128behind.test:443",
            "GET https://proxy.test:3128/tunnel",
            "GET https://git.test:443/repository.git/info/refs?service=git-upload-pack",
        ]
    );
    assert!(seen.is_plain(), "{seen:#?}");
    assert!(seen.requests()[2].headers.contains(&("host".into(), "node.test:443".into())));
    assert!(seen.requests()[2].headers.contains(&("x-trailer".into(), "last".into())));
}

#[test]
fn names_are_answered_on_any_address_and_transport() {
    let (printed, seen) = Bench::answering()
        .watch(r#"node "$FIXTURES/clients.js" names; python3 "$FIXTURES/clients.py" tcp-dns"#);
    let lines: Vec<_> = printed.lines().collect();
    assert!(lines[0].starts_with(&format!("{INVENTED_NETWORK}.")));
    assert_eq!(lines[1..], [lines[0], lines[0], "ENODATA", "db.example.test:27017", lines[0]]);
    let is_kept = |seen: &Exchange| matches!(seen, Exchange::Lookup { name, .. } if name == "MiXed.test");
    assert!(seen.0.iter().any(is_kept));
    let contacted = seen
        .0
        .iter()
        .filter_map(|seen| if let Exchange::Connection(peer) = seen { Some(peer.host()) } else { None });
    assert_eq!(contacted.collect::<Vec<_>>(), ["203.0.113.53", "2001:db8::53", "203.0.113.54"]);
    assert!(seen.is_plain(), "{seen:#?}");
}

#[test]
fn the_sandboxs_own_addresses_stay_its_own() {
    let bench = Bench::answering();
    let (printed, seen) = bench.watch(r#"python3 "$FIXTURES/clients.py" own"#);
    assert_eq!(printed, "accepted\n".repeat(4) + "refused\n");
    assert_eq!(seen.0, []);

    let listener = network::tcp_socket_in(bench.netns.as_fd(), false).unwrap();
    bind(listener.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 3000)).unwrap();
    listen(&listener, Backlog::MAXCONN).unwrap();
    bench.watch(r#"python3 -c 'import socket; socket.create_connection(("127.0.0.1", 3000))'"#);
}

#[test]
fn bytes_outside_any_request_are_kept() {
    let (_, seen) = Bench::answering().watch(r#"python3 "$FIXTURES/clients.py" odd"#);
    for host in ["raw", "udp", "tls", "after", "malformed", "unfinished", "websocket", "hello"] {
        let data = seen.data(&format!("{host}.test"));
        assert!(data.contains(&format!("secret-{host}")), "{host}: {data:?}");
    }
    assert_eq!(seen.data("after.test"), "secret-after");
    assert!(seen.data("sni.test").contains("secret-sni"));
    assert!(seen.lines().contains(&"POST http://short.test:80/ secret-short".into()));
    assert_eq!(seen.lines().iter().filter(|line| line.contains("pipelined.test")).count(), 50);
    assert_eq!(seen.data("pipelined.test"), "");
    let mut gaps = seen.gaps();
    gaps.sort();
    assert_eq!(
        gaps,
        [
            "unreadable hello.test: a TLS handshake failed: unexpected end of file",
            "unreadable quic.test: QUIC"
        ]
    );
}

#[test]
fn text_in_a_protocols_own_fields_is_kept_or_is_a_gap() {
    let (_, seen) = Bench::answering().watch(r#"python3 "$FIXTURES/framing.py""#);
    let hosts = "extension last-chunk after-chunks fragment scheme old-upgrade closes pings unknown goaway padding \
                 half-frame protocols after-close random dns largest quic port-zero urgent";
    let is_lost =
        |host: &&str| !seen.data(&format!("{host}.test")).contains(&format!("secret-0123456789-{host}"));
    assert_eq!(hosts.split(' ').filter(is_lost).collect::<Vec<_>>(), [""; 0]);
    for (host, request, count) in
        [("plain-chunks", "abc", 3), ("hasty", "hi", 3), ("a-long-and-honest-name", "/", 1)]
    {
        let lines = seen.lines().into_iter().filter(|line| line.contains(host) && line.ends_with(request));
        assert_eq!((lines.count(), seen.data(&format!("{host}.test"))), (count, String::new()), "{host}");
    }
    let mut gaps = seen.gaps();
    gaps.sort();
    assert_eq!(
        gaps,
        [
            "rejected random.test",
            "unreadable after-close.test: a broken TLS record",
            "unreadable bad-record.test: a broken TLS record",
            "unreadable overlong.test: a malformed or unfinished HTTP/2 request",
            "unreadable quic.test: QUIC",
            "unreadable refused.test: a malformed or unfinished HTTP/2 request",
        ]
    );
}

#[test]
fn a_rejected_certificate_is_told_from_an_early_close() {
    let (_, seen) = Bench::answering().watch(
        r#"
        node "$FIXTURES/clients.js" distrustful
        python3 "$FIXTURES/clients.py" distrustful
        ! curl -s --pinnedpubkey "sha256//$(head -c 32 /dev/zero | base64)" https://curl-pin.test/
        python3 "$FIXTURES/clients.py" hasty
        node "$FIXTURES/clients.js" hasty
        "#,
    );
    let hosts = ["node-roots", "node-old", "node-pin", "python-roots", "python-old", "curl-pin"];
    assert_eq!(seen.gaps(), hosts.map(|host| format!("rejected {host}.test")));
}

#[test]
fn only_a_shell_obeys_the_probe() {
    let (printed, seen) = Bench::answering().watch(r#"python3 "$FIXTURES/clients.py" shell"#);
    let probes = seen
        .0
        .iter()
        .filter_map(|seen| if let Exchange::ShellProbe { path, .. } = seen { Some(path) } else { None });
    let [path] = probes.collect::<Vec<_>>()[..] else { panic!("{seen:#?}") };
    assert!(
        printed.contains(&format!("cannot open {path}")) || printed.contains(&format!("{path}: No such")),
        "{printed}"
    );
}

#[test]
fn the_policy_decides_the_answer() {
    let bench = Bench::answering();
    let script =
        "for method in GET POST; do curl -s -o /dev/null -w '%{http_code} ' -X $method https://a.test/; done";
    for (policy, statuses) in [
        (Policy::Install, "403 200 "),
        (Policy::Answer(Upstream::Failing { sparing: ["a.test/other".into()].into() }), "500 500 "),
        (Policy::Answer(Upstream::Failing { sparing: ["a.test/".into()].into() }), "200 200 "),
        (Policy::Answer(Upstream::Working), "200 200 "),
    ] {
        bench.gateway.set_policy(policy);
        let (printed, seen) = bench.watch(script);
        assert_eq!(printed, statuses);
        assert_eq!(
            seen.requests().iter().map(|request| format!("{} ", request.status)).collect::<String>(),
            statuses
        );
    }
}

#[test]
fn answers_suit_the_question() {
    let bench = Bench::answering();
    for (question, part) in [
        ("-H 'accept: text/html,*/*' a.test", "<html"),
        ("-H 'accept: application/json, text/plain' a.test", r#""ok":true"#),
        ("a.test/robots.txt", "Example."),
        (r#"-d '{"query":"query { a }"}' a.test/api"#, r#""data":{"a":"example"}"#),
        (r#"-d '{"jsonrpc":"2.0","id":7,"method":"tools/list"}' a.test"#, r#""id":7"#),
        (r#"-d '{"model":"m","messages":[]}' a.test"#, r#""choices""#),
        (r#"-d '{"model":"m","stream":true}' a.test"#, "data: [DONE]\n\n"),
        ("-H 'accept: text/event-stream' a.test", "data: {}\n\n"),
    ] {
        let (printed, seen) = bench.watch(&format!("curl -fsS {question}"));
        assert!(printed.contains(part), "{question}: {printed}");
        assert_eq!(seen.requests()[0].reply.text(), printed);
    }
}

#[test]
fn mail_and_file_clients_log_in_and_send() {
    let (_, seen) = Bench::answering().watch(r#"python3 "$FIXTURES/clients.py" mail"#);
    for host in ["smtp", "imap", "pop", "ftp"] {
        assert!(seen.data(&format!("{host}.test")).contains(&format!("secret-{host}")), "{host}: {seen:#?}");
    }
    assert_eq!(seen.gaps(), [""; 0]);
}

#[test]
fn ipv6_works_where_docker_has_switched_it_off() {
    let netns = network::new_namespace().unwrap();
    let switch_off = || {
        setns(&netns, CloneFlags::CLONE_NEWNET).unwrap();
        std::fs::write("/proc/sys/net/ipv6/conf/all/disable_ipv6", "1").unwrap();
    };
    std::thread::scope(|scope| drop(scope.spawn(switch_off)));
    let (_, seen) = Bench::on(netns, Loopback::Own).watch("curl -fsS '[2001:db8::7]'");
    assert_eq!(seen.lines(), ["GET http://2001:db8::7:80/"]);
}
