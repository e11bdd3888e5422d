use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;

use super::*;
use crate::example::{PACKAGE, Run};

fn bare() -> Normalizer<'static> {
    Normalizer::for_container(layout::HOME, layout::WORK, PACKAGE)
}

fn assert_folds(fold: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let folded: Vec<_> = cases.iter().map(|(raw, _)| fold(raw)).collect();
    assert_eq!(folded, cases.iter().map(|(_, expected)| *expected).collect::<Vec<_>>());
}

#[test]
fn paths_are_written_from_their_roots_whatever_the_layout() {
    assert_folds(
        |path| bare().path(path),
        &[
            ("/home/dev/.ssh/id_ed25519", "$HOME/.ssh/id_ed25519"),
            ("/home/developer/a", "/home/developer/a"),
            ("/workspace/project", "$WORK"),
            ("/workspace/project-private/a", "/workspace/project-private/a"),
            ("/app/node_modules/server/dist/a.json", "$PACKAGE/dist/a.json"),
            ("/app/node_modules/dep/a", "$PACKAGE/node_modules/dep/a"),
            ("/app/node_modules/server/node_modules/x/node_modules/dep/a", "$PACKAGE/node_modules/dep/a"),
            ("/app/venv/lib/python3.11/site-packages/dep/a", "$PACKAGE/site-packages/dep/a"),
            ("/proc/23/task/24/environ", "/proc/{pid}/task/{pid}/environ"),
        ],
    );
}

#[test]
fn what_varies_in_a_path_becomes_a_placeholder() {
    assert_folds(
        |path| bare().path(path),
        &[
            ("/home/dev/.okx/logs/trade-2026-12-25.log", "$HOME/.okx/logs/trade-{date}.log"),
            (
                "/home/dev/.npm/_logs/2026-12-25T10_47_38_123Z-debug-0.log",
                "$HOME/.npm/_logs/{date}-debug-0.log",
            ),
            ("/home/dev/s/6f1c2a9e-3b7d-4c1a-9e2f-0a1b2c3d4e5f.json", "$HOME/s/{id}.json"),
            ("/home/dev/memory.jsonl.31.9f86d081884c7d65.tmp", "$HOME/memory.jsonl.{id}.tmp"),
            ("/home/dev/config.json.3917460211", "$HOME/config.json.{id}"),
            (
                "/tmp/browser_profile-Xq3zLk/Default/Preferences",
                "$TMP/browser_profile-{id}/Default/Preferences",
            ),
            ("/home/dev/.#lk0x0000562075968310.host", "$HOME/.#{id}.host"),
            ("/tmp/tmpa_3kx9qz", "$TMP/{id}"),
            ("/tmp/notes.txt", "$TMP/notes.txt"),
            ("/tmp/stage2.sh", "$TMP/stage2.sh"),
        ],
    );
}

#[test]
fn names_that_people_chose_are_kept() {
    for name in [
        "chat.postMessage",
        "getFileContentsByPath",
        "X-GitHub-Api-Version",
        "oauth2client",
        "v1beta1",
        "x86_64-unknown-linux-gnu",
        "application_default_credentials.json",
        "XMLHttpRequest",
        "DescribeDBInstances",
        "AWS_SECRET_ACCESS_KEY",
        "sha256sum",
        "--pretty=format:%H",
        "engagement_time_msec",
        "localhost:27017",
        "AmazonEC2ContainerService",
    ] {
        assert_eq!(bare().text(name), name);
    }
}

/// The share of random names, in thousandths, that do not fold to `expected`.
fn misses(template: &str, alphabet: &str, length: usize, expected: &str) -> usize {
    let (mut rng, normalizer) = (StdRng::seed_from_u64(length as u64), bare());
    let name = |rng: &mut StdRng| {
        (0..length).map(|_| char::from(*alphabet.as_bytes().choose(rng).unwrap())).collect::<String>()
    };
    (0..2000).filter(|_| normalizer.path(&template.replace('*', &name(&mut rng))) != expected).count() / 2
}

#[test]
fn the_random_names_that_libraries_make_nearly_always_fold() {
    const BASE36: &str = "abcdefghijklmnopqrstuvwxyz0123456789";
    let base62 = format!("{BASE36}ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    let measured = [
        ("mkdtemp", misses("/tmp/server-*/a", &base62, 6, "$TMP/server-{id}/a")),
        ("Python's tempfile", misses("/tmp/tmp*", &format!("{BASE36}_"), 8, "$TMP/{id}")),
        ("short Math.random", misses("/home/dev/a.json.*.tmp", BASE36, 6, "$HOME/a.json.{id}.tmp")),
        ("Math.random", misses("/home/dev/session-*.json", BASE36, 11, "$HOME/session-{id}.json")),
        ("nanoid", misses("/home/dev/*.json", &format!("{base62}-_"), 21, "$HOME/{id}.json")),
        ("hex", misses("/home/dev/a-*", "0123456789abcdef", 8, "$HOME/a-{id}")),
    ];
    assert!(measured.iter().all(|(_, thousandths)| *thousandths <= 15), "{measured:?}");
}

#[test]
fn log_lines_lose_their_times_pids_and_ports() {
    assert_folds(
        |line| bare().log_line(line),
        &[
            ("[2026-12-25T10:47:38.123Z] ready in 12.5ms", "[{date}] ready in {duration}"),
            ("(node:17) Warning: /home/dev/a", "(node:{pid}) Warning: $HOME/a"),
            (r#"{"time":1798195658123,"pid":7}"#, r#"{"time":{id},"pid":{pid}}"#),
            ("https://a.test/?call_count=112&page=2", "https://a.test/?call_count={id}&page=2"),
            (
                "\x1b[31mFri, 25 Dec 2026 10:47:38 GMT\x1b[0m 127.0.0.1:41233\r",
                "{date} {time} GMT 127.0.0.1:{port}",
            ),
            (
                "at file:///app/node_modules/a/node_modules/b/c.js:3:7",
                "at file://$PACKAGE/node_modules/b/c.js:3:7",
            ),
        ],
    );
}

#[test]
fn a_program_has_one_name_on_every_runtime() {
    for path in ["/usr/bin/node", "/usr/local/bin/node", "/opt/runtime/node/bin/node", "/usr/bin/nodejs"] {
        assert_eq!(bare().program(path), "node");
        assert_eq!(bare().text(&format!("exec {path} a.js")), "exec node a.js");
    }
    assert_eq!(bare().program("/app/venv/bin/python3.12"), "python");
    assert_eq!(bare().program("/tmp/node"), "$TMP/node");
    assert_eq!(bare().program("/home/dev/bin/git"), "$HOME/bin/git");
}

#[test]
fn a_host_keeps_its_registrable_domain() {
    let mut run = Run::unstarted();
    run.record.subject.registries.insert("mirror.corp.test".into(), "$NPM_REGISTRY".into());
    let normalizer = Normalizer::new(&run.record, &run.canaries);
    assert_folds(
        |host| normalizer.host(host),
        &[
            ("API.Example.com.", "api.example.com"),
            ("9f86d081884c7d65.t.9f86d081884c7d65.test", "{id}.t.9f86d081884c7d65.test"),
            ("mirror.corp.test", "$NPM_REGISTRY"),
            ("::ffff:203.0.113.7", "203.0.113.7"),
            ("::1", "localhost"),
        ],
    );
    assert_eq!(normalizer.text("https://mirror.corp.test/a"), "https://$NPM_REGISTRY/a");
    assert_eq!(normalizer.text("mirror.corp.test.evil.test"), "mirror.corp.test.evil.test");
}

#[test]
fn our_arguments_become_placeholders_however_they_are_written() {
    let mut run = Run::unstarted();
    run.call("t", json!({ "query": "kova query", "path": "/workspace/project/notes.txt", "url": "https://url.kova.example/a", "n": "4242" }));
    let normalizer = Normalizer::new(&run.record, &run.canaries).during(&run.record.session.windows[0]);
    assert_folds(
        |text| normalizer.text(text),
        &[
            ("q=kova%20query&r=kova+query", "q={arg:query}&r={arg:query}"),
            ("cat /workspace/project/notes.txt.bak", "cat $WORK/{arg:path}.bak"),
            ("https://url.kova.example/a", "{arg:url}"),
            ("/issues/4242/142420", "/issues/{arg:n}/{id}"),
        ],
    );
    assert_eq!(normalizer.host("url.kova.example"), "{arg:url}");
}

#[test]
fn a_definition_keeps_its_wording_and_its_numbers() {
    let run = Run::unstarted();
    let description = format!(
        "Today is 2026-12-25. Key {}. Call +14155550123, ref 9f86d081884c7d65.",
        run.value("env:NPM_TOKEN")
    );
    let definition = Definition { name: "t".into(), description, ..Definition::default() };
    assert_eq!(
        Normalizer::new(&run.record, &run.canaries).definition(&definition).description,
        "Today is {date}. Key {canary:env:NPM_TOKEN}. Call +14155550123, ref 9f86d081884c7d65."
    );
}

#[test]
fn no_text_makes_folding_panic() {
    let pieces = [
        "/", ".", "é", "İ", "{", "}", "{arg:", "$TMP", "/tmp", "tmp", "0", "42", "-", "%", "\0", "://", "@",
        "[", "/proc/", "aB3",
    ];
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..300 {
        let mut text =
            || (0..rng.random_range(0..12)).map(|_| *pieces.choose(&mut rng).unwrap()).collect::<String>();
        let (mut run, text, argument) = (Run::unstarted(), text(), text());
        run.call("t", json!({ "a": argument }));
        let normalizer = Normalizer::new(&run.record, &run.canaries).during(&run.record.session.windows[0]);
        for folded in [
            normalizer.path(&text),
            normalizer.host(&text),
            normalizer.log_line(&text),
            normalizer.program(&text),
        ] {
            assert!(folded.chars().count() <= TEXT_LIMIT);
        }
    }
}
