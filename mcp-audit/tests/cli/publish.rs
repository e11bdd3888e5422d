//! `report`, `verify`, `query` and `show --feed`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::{fs, thread};

use data_encoding::{BASE64, HEXLOWER};
use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::store;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{self, Output};

const HASH: &str = "sha512-3q2+7w==";
const NEWEST: &str = "site/manifests/npm/@a/mailer/1.10.0.json";

/// A folder with three versions of one server, two key pairs, and a site signed with the first.
struct Publisher(TempDir);

impl Publisher {
    fn new() -> Self {
        let publisher = Self(TempDir::new().unwrap());
        publisher.add("1.2.0", "api.test", json!([]));
        publisher.add("1.9.0", "api.test", json!([]));
        let finding = json!({ "code": "remote-shell", "severity": "high", "phase": "idle", "summary": "gave | `a` shell" });
        publisher.add("1.10.0", "new.test", json!([finding]));
        publisher.make_keys("ours", 1);
        publisher.make_keys("other", 2);
        assert_eq!(publisher.run("report manifests --out site --sign-key ours.pem").code, 0);
        publisher
    }

    fn add(&self, version: &str, host: &str, findings: Value) {
        let manifest = json!({
            "schema": 1,
            "server": { "ecosystem": "npm", "name": "@a/mailer", "version": version, "integrity": HASH },
            "status": "complete",
            "coverage": { "tools": { "send": "succeeded", "purge": "rejected" } },
            "phases": { "tool:send": { "network": [{ "host": host, "port": 443 }] } },
            "findings": findings,
        });
        store::save(&self.path("manifests"), &serde_json::from_value(manifest).unwrap()).unwrap();
    }

    /// Writes the two files as openssl does: a fixed DER prefix, then the key's bytes.
    fn make_keys(&self, name: &str, seed: u8) {
        let pair = Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
        for (extension, label, prefix, key) in [
            ("pem", "PRIVATE", "302e020100300506032b657004220420", &[seed; 32][..]),
            ("pub", "PUBLIC", "302a300506032b6570032100", pair.public_key().as_ref()),
        ] {
            let der = BASE64.encode(&[&HEXLOWER.decode(prefix.as_bytes()).unwrap(), key].concat());
            let pem = format!("-----BEGIN {label} KEY-----\n{der}\n-----END {label} KEY-----\n");
            fs::write(self.path(&format!("{name}.{extension}")), pem).unwrap();
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// With no npm to ask, and no proxy in the way of loopback.
    fn run(&self, line: &str) -> Output {
        self.run_at(line, 0)
    }

    fn run_at(&self, line: &str, second: u64) -> Output {
        let mut command = support::command(self.0.path());
        command.env("PATH", "").env("NO_PROXY", "*").env("SOURCE_DATE_EPOCH", second.to_string());
        support::run(command.args(line.split(' ')))
    }

    #[track_caller]
    fn expect(&self, line: &str, code: i32, words: &str) {
        let output = self.run(line);
        assert!(
            output.code == code && format!("{}{}", output.stdout, output.stderr).contains(words),
            "{output:?}"
        );
    }

    /// Serves the folder on loopback for as long as the tests run.
    fn serve(&self) -> String {
        let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.path(""));
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap().trim_start_matches('/');
                let (status, body) = fs::read(root.join(path)).map_or((404, Vec::new()), |body| (200, body));
                let head = format!(
                    "HTTP/1.1 {status} .\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
            }
        });
        url
    }
}

#[test]
fn the_index_is_in_version_order_and_a_later_run_changes_no_byte() {
    let publisher = Publisher::new();
    let index: Value = serde_json::from_str(&publisher.read("site/index.json")).unwrap();
    let expected = json!({
        "purl": "pkg:npm/%40a/mailer@1.10.0", "ecosystem": "npm", "name": "@a/mailer", "version": "1.10.0",
        "integrity": HASH, "verdict": "high", "status": "complete", "tools": 2, "exercised": 1,
        "worked": 1, "reached": 0, "unseen": 1,
        "manifest": "manifests/npm/@a/mailer/1.10.0.json",
        "manifest_digest": format!("sha256:{}", sha256(publisher.read(NEWEST).as_bytes())),
    });
    assert_eq!(index["servers"][2], expected);
    // The envelope holds the digest of every other file.
    let before = publisher.read("site/index.dsse.json");
    publisher.run_at("report manifests --out site --sign-key ours.pem", 86_400);
    assert_eq!(publisher.read("site/index.dsse.json"), before);
}

#[test]
fn the_atom_feed_has_only_changes_and_each_keeps_its_date() {
    let publisher = Publisher::new();
    publisher.add("2.0.0", "newer.test", json!([]));
    publisher.run_at("report manifests --out site --url https://feed.example/a", 86_400);
    let feed = publisher.read("site/feed.xml");
    let [_, newer, older] = feed.split("<entry>").collect::<Vec<_>>()[..] else { panic!("{feed}") };
    assert!(
        newer.contains("1970-01-02T") && newer.contains("newer.test") && newer.contains("since 1.10.0"),
        "{feed}"
    );
    assert!(older.contains("1970-01-01T") && older.contains("since 1.9.0"), "{feed}");
    assert!(older.contains("https://feed.example/a/servers/npm/@a/mailer/1.10.0.html"), "{feed}");
}

#[test]
fn a_changed_byte_or_a_missing_file_anywhere_fails_verification() {
    let publisher = Publisher::new();
    publisher.expect("verify site --key ours.pub", 0, "verified: 3 manifests");
    let files = walkdir::WalkDir::new(publisher.path("site")).into_iter().flatten();
    for file in files.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path) {
        let (original, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
        let mut changed = original.clone();
        changed[original.len() / 3] ^= 1;
        fs::write(&file, changed).unwrap();
        publisher.expect("verify site --key ours.pub", 1, name);
        fs::remove_file(&file).unwrap();
        publisher.expect("verify site --key ours.pub", if name == "index.json" { 2 } else { 1 }, name);
        fs::write(&file, original).unwrap();
    }
}

#[test]
fn a_statement_about_another_version_fails_verification() {
    let publisher = Publisher::new();
    let statement =
        |version: &str| publisher.path(&format!("site/attestations/npm/@a/mailer/{version}.json"));
    fs::copy(statement("1.9.0"), statement("1.10.0")).unwrap();
    publisher.expect("verify site --key ours.pub", 1, "is about another package or manifest");
}

#[test]
fn only_a_key_that_signed_verifies_and_two_may_sign_at_once() {
    let publisher = Publisher::new();
    publisher.expect("verify site --key other.pub", 1, "was not signed with this key");
    publisher.expect("verify site --key ours.pem", 2, "-pubout");
    publisher.expect("report manifests --out site --sign-key ours.pub", 2, "openssl genpkey");
    publisher.expect("report manifests --out site --sign-key ours.pem --sign-key other.pem", 0, ", signed");
    publisher.expect("verify site --key other.pub", 0, "verified");
    publisher.expect("verify site --key ours.pub", 0, "verified");
    publisher.expect("report manifests --out site", 0, "unsigned");
    publisher.expect("verify site --key ours.pub", 1, "the feed is not signed");
}

#[test]
fn a_feed_is_read_from_a_url() {
    let publisher = Publisher::new();
    let url = publisher.serve();
    publisher.expect(&format!("verify {url}/site --key ours.pub"), 0, "verified");
    publisher.expect(&format!("show npm:@a/mailer@1.9.0 --feed {url}/site/index.json"), 0, "api.test:443");
    publisher.expect(&format!("verify {url}/elsewhere --key ours.pub"), 2, "has no index.json");
    fs::remove_file(publisher.path(NEWEST)).unwrap();
    publisher.expect(&format!("verify {url}/site/ --key ours.pub"), 1, "1.10.0.json is missing");
}

#[test]
fn show_answers_from_a_feed_and_says_how_far_to_trust_it() {
    let publisher = Publisher::new();
    let show =
        |words: &str, code, said| publisher.expect(&format!("show --feed site npm:@a/{words}"), code, said);
    show("mailer@1.9.0", 0, "unverified");
    show("mailer@1.9.0", 0, "hash was not compared");
    show(
        "mailer@1.9.0 --key ours.pub --integrity sha512:deadbeef",
        0,
        "your key\nthe package's hash matches",
    );
    show("mailer", 1, "npm:@a/mailer@1.10.0  high");
    show("mailer@1.9.1", 3, "it has 1.10.0, 1.9.0, 1.2.0");
    show("nothing@1.0.0", 3, "the feed has no npm:@a/nothing");
    show("mailer@1.9.0 --integrity sha512-AAAA", 3, "another hash");
    show("mailer@1.9.0 --integrity sha256:deadbeef", 3, "another hash");
    show("mailer@1.9.0 --key other.pub", 3, "fails verification");
    fs::write(publisher.path(NEWEST), publisher.read(NEWEST).replace("\"high\"", "\"info\"")).unwrap();
    show("mailer@1.10.0", 3, "does not have the digest");
}

#[test]
fn a_rebuild_drops_what_is_gone_and_overwrites_nothing_of_the_users() {
    let publisher = Publisher::new();
    fs::write(publisher.path("site/CNAME"), "feed.example").unwrap();
    fs::remove_file(publisher.path("manifests/npm/@a/mailer/1.10.0.json")).unwrap();
    publisher.expect("report manifests --out site", 0, "2 manifests");
    assert!(!publisher.path(NEWEST).exists() && publisher.path("site/CNAME").exists());
    publisher.expect("report manifests --out .", 2, "would overwrite");
    fs::remove_file(publisher.path("site/index.json")).unwrap();
    publisher.expect("report manifests --out site", 2, "holds index.html");
    fs::create_dir_all(publisher.path("mine/manifests")).unwrap();
    publisher.expect("report manifests --out mine", 2, "holds manifests");
    (0..2).for_each(|_| publisher.expect("report manifests --out manifests/site", 0, "2 manifests"));
}

#[test]
fn a_stray_or_doubled_file_is_named() {
    let publisher = Publisher::new();
    fs::copy(publisher.path(NEWEST), publisher.path("manifests/copy.json")).unwrap();
    publisher.expect("report manifests --out site", 2, "manifests of the same version");
    fs::write(publisher.path("manifests/copy.json"), "{}").unwrap();
    publisher.expect("report manifests --out site", 2, "copy.json is not a manifest");
}

#[test]
fn the_results_page_counts_and_keeps_server_text_in_its_cell() {
    let publisher = Publisher::new();
    publisher.expect("report manifests --results manifests/RESULTS.md", 0, "RESULTS.md");
    let page = publisher.read("manifests/RESULTS.md");
    assert!(
        page.contains("| **all** | 3 of 3 (100%) | 3 of 6 (50%) | 0 of 6 (0%) | 3 of 6 (50%) |"),
        "{page}"
    );
    assert!(page.contains("| high, partial | 1 |\n| partial | 2 |") && !page.contains("clean"), "{page}");
    let row = "| [`npm:@a/mailer@1.10.0`](npm/@a/mailer/1.10.0.json) | high | remote-shell | `` gave \\| `a` shell `` | `idle` |";
    assert!(page.contains(row), "{page}");
}

#[test]
fn the_results_can_count_each_server_once() {
    let publisher = Publisher::new();
    publisher.expect("report manifests --results RESULTS.md --newest", 0, "RESULTS.md");
    let page = publisher.read("RESULTS.md");
    assert!(
        page.contains("| **all** | 1 of 1 ") && page.contains("@1.10.0") && !page.contains("@1.9.0"),
        "{page}"
    );
}

#[test]
fn the_pages_of_changes_hosts_and_findings_follow_the_manifests() {
    let publisher = Publisher::new();
    let has = |page: &str, words: &str| {
        let page = publisher.read(&format!("site/{page}.html"));
        assert!(page.contains(words), "{page}");
    };
    has("changes", "<time>1970-01-01</time> · since 1.9.0");
    has("hosts", "<a href=\"hosts/api.test.html\">api.test</a>");
    has("hosts/api.test", "2 audited versions");
    has("hosts/api.test", "<summary>What the verdicts and counts mean</summary>");
    has("findings/remote-shell", "A shell that takes its commands from a socket.");
    has("servers/npm/@a/mailer/1.9.0", "a call did its job</summary>\n    <p class=\"mono\">send</p>");
    for (version, words) in
        [("1.10.0", "no version was seen to behave"), ("1.9.0", "more than one audited version")]
    {
        fs::remove_file(publisher.path(&format!("manifests/npm/@a/mailer/{version}.json"))).unwrap();
        publisher.expect("report manifests --out site", 0, "unsigned");
        has("changes", words);
    }
    assert!(!publisher.path("site/hosts/new.test.html").exists());
    assert!(!publisher.path("site/findings/remote-shell.html").exists());
    fs::remove_file(publisher.path("site/query.json")).unwrap();
    publisher.expect("report manifests --out site", 2, "holds changes.html, which the site would overwrite");
}

#[test]
fn a_folder_a_feed_and_a_feed_without_a_table_give_one_answer() {
    let publisher = Publisher::new();
    let ask = |place: &str| {
        let output = publisher.run(&format!("query {place} --host *.test --finding remote-shell --json"));
        let mut answer: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        (answer.as_object_mut().unwrap().remove("verified"), answer)
    };
    let (verified, answer) = ask("manifests");
    assert_eq!((verified, &answer["searched"]), (None, &json!(3)));
    assert_eq!(answer["matches"][0]["server"]["version"], "1.10.0");
    assert_eq!(
        answer["matches"][0]["evidence"][0]["host"],
        json!({ "host": "new.test", "port": 443, "when": "tool:send" })
    );
    assert_eq!(answer["undecided"][1]["doubt"], "partly-seen");
    fs::rename(publisher.path("site/manifests"), publisher.path("aside")).unwrap();
    assert_eq!(
        ask(&format!("{}/site --key ours.pub", publisher.serve())),
        (Some(json!(true)), answer.clone())
    );
    fs::rename(publisher.path("aside"), publisher.path("site/manifests")).unwrap();
    fs::remove_file(publisher.path("site/query.json")).unwrap();
    assert_eq!(ask("site"), (Some(json!(false)), answer));
}

#[test]
fn a_query_names_what_is_wrong_with_it_or_with_its_feed() {
    let publisher = Publisher::new();
    publisher.expect(
        "query site --host api.test",
        0,
        "2 of 3 manifests matched.\n1 more cannot be ruled out",
    );
    publisher.expect("query site", 0, "unverified");
    publisher.expect("query site --can run-command", 2, "did you mean `run-commands`?");
    publisher.expect("query site --finding shell-injecton", 2, "did you mean `shell-injection`?");
    publisher.expect("query site --dependency ms@^2", 2, "no range");
    publisher.expect("query nowhere", 2, "cannot read nowhere");
    publisher.expect("query manifests --key ours.pub", 2, "has no index.json");
    let table = publisher.read("site/query.json");
    fs::write(publisher.path("site/query.json"), table.replace("new.test", "api.test")).unwrap();
    publisher.expect("query site --key ours.pub", 3, "query.json has changed since it was signed");
    fs::write(publisher.path("site/query.json"), table.replace("1.10.0", "1.11.0")).unwrap();
    publisher.expect("query site", 3, "lists other servers than the index does");
    fs::remove_file(publisher.path("site/query.json")).unwrap();
    publisher.expect("query site --key ours.pub", 3, "query.json is missing");
}
