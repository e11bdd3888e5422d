//! While fetching, only the configured registries can be reached, and the token stays outside.

use std::io::Write;

use flate2::write::GzEncoder;
use mcp_audit_supervisor::network::Loopback;
use mcp_audit_targets::sources::{Registries, Registry};
use mcp_audit_worker::gateway::Policy;

use super::bench::{Bench, answer};

fn registry(url: String, follow_file_links: bool) -> Registries {
    let registry =
        Registry { url: url.parse().unwrap(), authorization: Some("Bearer t".into()), follow_file_links };
    Registries { list: vec![registry], ..Registries::default() }
}

#[test]
fn the_token_goes_to_the_registry_alone() {
    let bench = Bench::new(Loopback::Steered);
    let store = bench.upstream(|_| answer(200, &[], "archive"));
    let elsewhere = format!("http://127.0.0.1:{}/stored", store.port);
    let npm = bench.upstream(move |request| match request.uri().path() {
        "/npm/moved" => answer(302, &[("location", &elsewhere)], ""),
        "/npm/loop" => answer(302, &[("location", "/npm/loop")], ""),
        _ => answer(200, &[("set-cookie", "session=t")], "package"),
    });
    let (at, other) = (format!("http://127.0.0.1:{}", npm.port), format!("http://127.0.0.1:{}", store.port));
    bench.gateway.set_policy(Policy::Fetch(registry(format!("{at}/npm/"), false)));

    let (printed, _) =
        bench.watch(&format!("curl -s {at}/npm/a {at}/npm/moved -H 'authorization: mine' {at}/public"));
    assert_eq!(printed, "packagearchivepackage");
    assert_eq!(npm.log(), ["/npm/a Bearer t", "/npm/moved Bearer t", "/public"]);
    assert!(!bench.watch(&format!("curl -si {at}/npm/a")).0.contains("session"));

    let (_, seen) = bench
        .watch(&format!("curl -s {other}/direct https://code.test/x {at}/npm/loop; curl -sd x {at}/npm/a"));
    let replies: Vec<_> = seen
        .requests()
        .iter()
        .map(|request| format!("{} {}", request.status, request.reply.text()))
        .collect();
    assert_eq!(
        replies,
        [
            format!("403 {other} is not a configured registry"),
            "403 https://code.test is not a configured registry".into(),
            format!("502 {at} redirected more than 10 times"),
            "403 only GET and HEAD are relayed to a registry".into(),
        ]
    );
    assert_eq!(store.log(), ["/stored"]);
}

#[test]
fn an_index_page_opens_its_file_host() {
    let bench = Bench::new(Loopback::Steered);
    let files = bench.upstream(|_| answer(200, &[], "wheel"));
    let wheel = format!("http://127.0.0.1:{}/a-1.whl", files.port);
    let mut page = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(page, r#"<a href="{wheel}#sha256=0">a</a>"#).unwrap();
    let page = page.finish().unwrap();
    let index = bench.upstream(move |request| match request.uri().path() {
        "/simple/a" => answer(301, &[("location", "/simple/a/")], ""),
        _ => answer(200, &[("content-type", "text/html"), ("content-encoding", "gzip")], page.clone()),
    });
    let simple = format!("http://127.0.0.1:{}/simple", index.port);
    bench.gateway.set_policy(Policy::Fetch(registry(simple.clone(), true)));

    assert!(bench.watch(&format!("curl -s {wheel}")).0.ends_with("is not a configured registry"));
    let (printed, _) =
        bench.watch(&format!("curl -sL --compressed -w ' %{{url_effective}}' {simple}/a; curl -s {wheel}"));
    assert!(printed.ends_with(&format!("</a> {simple}/a/wheel")), "{printed}");
    assert_eq!(files.log(), ["/a-1.whl"]);
}

#[test]
fn a_registry_is_reached_through_the_proxy() {
    let bench = Bench::answering();
    let proxy = bench.upstream(|request| answer(200, &[], request.uri().to_string()));
    let proxy = Some(format!("http://127.0.0.1:{}", proxy.port));
    bench
        .gateway
        .set_policy(Policy::Fetch(Registries { proxy, ..registry("http://npm.test/".into(), false) }));
    assert_eq!(bench.watch("curl -s http://npm.test/@a%2fb").0, "http://npm.test/@a%2fb");
}

#[test]
fn a_broken_registry_gives_its_cause() {
    let bench = Bench::new(Loopback::Steered);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let at = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        drop(listener);
        assert_ne!(std::io::Read::read(&mut socket, &mut [0; 4096]).unwrap(), 0);
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf").unwrap();
    });
    bench.gateway.set_policy(Policy::Fetch(registry(at.clone(), false)));
    let (printed, seen) = bench.watch(&format!("! curl -s {at}/cut; curl -s {at}/gone"));
    assert!(printed.contains("Connection refused"), "{printed}");
    let outcomes: Vec<_> =
        seen.requests().iter().map(|request| (request.target.as_str(), request.status)).collect();
    assert_eq!(outcomes, [("/cut", 200), ("/cut", 502), ("/gone", 502)]);
}

#[test]
fn a_registrys_certificate_is_checked() {
    let internet = Bench::answering();
    internet.as_internet(|| {
        let (bench, npm) = (Bench::answering(), registry("https://npm.test/".into(), false));
        for (registries, part) in [
            (npm.clone(), "invalid peer certificate"),
            (
                Registries { certificates: vec![internet.gateway.authority_pem()], ..npm.clone() },
                r#""ok":true"#,
            ),
            (Registries { insecure: true, ..npm }, r#""ok":true"#),
        ] {
            bench.gateway.set_policy(Policy::Fetch(registries));
            let (printed, _) = bench.watch("curl -s https://npm.test/a");
            assert!(printed.contains(part), "{printed}");
        }
    });
}
