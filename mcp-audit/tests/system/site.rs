//! The site in headless Chromium, and the feed in other people's libraries.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use mcp_audit_model::digest::sha256;
use mcp_audit_model::manifest::{Manifest, Phase, store};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{command, fixtures, provided, run};

const HOSTILE: &str = "</title></script></noscript>\"'><img src=//x.test/i onerror=alert(1)><script>alert(2)</script>\
                       ]]>&amp;{{7*7}}\u{202e}\u{0}\u{ffff}/../#?%2e";

/// A folder with `manifests/` and a site built from them.
struct Site(TempDir);

impl Site {
    /// Two versions of a hostile server, and `ordinary` harmless ones.
    fn new(ordinary: usize) -> Self {
        let site = Self(TempDir::new().unwrap());
        let template = fs::read_to_string(fixtures("site/hostile.json")).unwrap();
        let hostile = |text: &str| -> Manifest {
            let quoted = json!(text).to_string();
            serde_json::from_str(&template.replace("TEXT", &quoted[1..quoted.len() - 1])).unwrap()
        };
        let (old, mut new) = (hostile(HOSTILE), hostile(HOSTILE));
        new.server.version = format!("2{HOSTILE}");
        let phase = new.phases.values().next().unwrap().clone();
        new.phases.insert(Phase::Startup, phase);
        new.tools[0].description = format!("Tells {HOSTILE}{HOSTILE}");
        new.install_scripts = hostile(&HOSTILE.repeat(2)).install_scripts;
        for manifest in [old, new].into_iter().chain((0..ordinary).map(harmless)) {
            let path = site.0.path().join("manifests").join(store::relative_path(&manifest.server, "json"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, store::to_json(&manifest)).unwrap();
        }
        site.report(&[]);
        site
    }

    fn report(&self, args: &[&str]) {
        succeed(command(self.0.path()).args(["report", "manifests", "--out", "site"]).args(args));
    }

    fn url(&self, page: &str) -> String {
        format!("file://{}/site/{page}", self.0.path().display())
    }

    /// What each step evaluated to. No page may complain, or ask for anything outside the site.
    fn browse(&self, steps: Value) -> Value {
        let chromium = env::var("MCP_AUDIT_TEST_CHROMIUM").unwrap_or_else(|_| "chromium".into());
        let mut node = Command::new("node");
        let said = succeed(node.arg(fixtures("site/browser.js")).args([chromium, steps.to_string()]));
        let report: Value = serde_json::from_str(&said).unwrap();
        assert_eq!(report["complaints"], json!([]));
        for url in report["requests"].as_array().unwrap().iter().map(|url| url.as_str().unwrap()) {
            assert!(url.starts_with(&self.url("")) || url == "data:,", "a page asked for {url}");
        }
        report["values"].clone()
    }
}

fn harmless(number: usize) -> Manifest {
    let manifest = json!({
        "schema": 1,
        "server": { "ecosystem": "npm", "name": format!("@s/plain-{number:03}"), "version": "1.0.0", "integrity": "sha512-3q2+7w==" },
        "status": "complete",
        "coverage": { "tools": { "get": "succeeded", "put": "succeeded" } },
        "phases": {
            "tool:get": { "network": [{ "host": format!("api{number}.test"), "port": 443 }] },
            "tool:put": { "programs": [{ "program": "git" }] },
        },
    });
    serde_json::from_value(manifest).unwrap()
}

fn succeed(command: &mut Command) -> String {
    let output = run(command);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

#[test]
fn hostile_text_stays_text_even_without_the_content_policy() {
    let site = Site::new(0);
    let inspect = "document.querySelectorAll('details').forEach((it) => (it.open = true)); [
        document.querySelectorAll('img, script:not([src]), [onerror]').length,
        document.body.innerText.includes('<script>alert(2)</script>]]>&amp;{{7*7}}\\\\u{202e}'),
        document.documentElement.scrollWidth <= innerWidth,
    ]";
    let link = |selector: &str| format!("document.querySelector('{selector}').href");
    let pages = [
        site.url("index.html"),
        link("#rows tr:last-child a"),
        link(".timeline li:not([aria-current]) a"),
        link(".inline a"),
        link("nav a[href$=\"hosts.html\"]"),
        site.url("changes.html"),
        site.url("findings/credential-exfiltrated.html"),
        site.url("findings/events-lost.html"),
    ];
    let steps = pages
        .iter()
        .map(|page| json!({ "open": page, "unguarded": true, "width": 360, "evaluate": inspect }));
    assert_eq!(site.browse(steps.collect()), json!(vec![json!([0, true, true]); pages.len()]));
}

#[test]
fn axe_finds_no_fault_in_any_kind_of_page_on_a_dark_phone_or_a_light_desktop() {
    let site = Site::new(1);
    let axe = Path::new(&provided("MCP_AUDIT_TEST_NODE_MODULES")).join("axe-core/axe.min.js");
    let unfold = "document.querySelectorAll('details').forEach((it) => (it.open = true)); \
                  document.documentElement.scrollWidth <= innerWidth";
    let files =
        ["changes.html", "hosts.html", "findings.html", "findings/credential-exfiltrated.html", "index.html"];
    let pages = files.map(|page| site.url(page)).into_iter();
    let pages = pages.chain(["document.querySelector('#rows tr:nth-child(2) a').href".into()]);
    let steps = [(360, true), (1200, false)].into_iter().flat_map(|(width, dark)| {
        let open = move |page| json!({ "open": page, "width": width, "dark": dark, "evaluate": unfold });
        pages.clone().map(open).flat_map(|step| [step, json!({ "axe": axe })])
    });
    assert_eq!(site.browse(steps.collect()), json!(vec![true; 12]));
}

#[test]
fn the_keyboard_alone_filters_and_goes_from_a_change_to_a_server_its_host_and_its_finding() {
    let site = Site::new(3);
    let text = |selector: &str| format!("document.querySelector('{selector}').innerText");
    let view = format!("[{}, location.hash, {}]", text("#count"), text("#meaning"));
    let follow =
        |link: &str, read: &str| json!({ "keys": [link, "Enter"], "follows": true, "evaluate": text(read) });
    let values = site.browse(json!([
        { "open": site.url("index.html"), "keys": ["#seen", "ArrowDown"], "evaluate": view },
        { "keys": ["ArrowDown", "ArrowDown"], "evaluate": text("#count") },
        { "open": site.url("hosts.html") },
        { "open": site.url("index.html#seen=most"), "keys": ["#can", "ArrowDown", "ArrowDown"], "evaluate": view },
        { "open": site.url("hosts.html") },
        follow("[href=\"changes.html\"]", "h1"),
        follow(".entry a", ".tools .badge"),
        { "keys": [".tools details + details summary", "Enter"], "evaluate": "document.querySelector('.tools [open] .badge').innerText" },
        follow(".advice a", "h1"),
        follow(".members a", ".verdict .badge"),
        follow(".inline a", "h2"),
    ]));
    let expected = json!([
        ["3 of 3", "#seen=all", ""],
        "Nothing matches.",
        [
            "2 of 2",
            "#seen=most&can=write-files",
            "write-files: It changed a file or folder that an argument chose."
        ],
        "Changes in behaviour",
        "1 worked",
        "1 unseen",
        "credential-exfiltrated",
        "high, incomplete",
        "2 audited versions",
    ]);
    assert_eq!(values, expected);
}

#[test]
fn the_index_searches_sorts_filters_and_pages_from_a_file() {
    let site = Site::new(250);
    let then = |action: &str| {
        let state = "[document.querySelector('#count').innerText, document.querySelector('#rows .badge')?.innerText ?? null]";
        json!({ "evaluate": format!("{action}; {state}") })
    };
    let click = |selector: &str| then(&format!("document.querySelector('{selector}').click()"));
    let search =
        |words: &str| then(&format!("search.value = '{words}'; search.dispatchEvent(new Event('input'))"));
    let values = site.browse(json!([
        { "open": site.url("index.html") },
        then(""),
        click("#more"),
        click("[data-sort=verdict]"),
        click("[data-verdict=high]"),
        search("api249.test"),
        click("[data-verdict=high]"),
        { "open": "document.querySelector('#rows a').href", "evaluate": "document.querySelector('h1').innerText" },
        { "open": site.url("index.html#q=plain-01"), "evaluate": "document.querySelector('#count').innerText" },
    ]));
    let expected = json!([
        ["200 of 252", "high, incomplete"],
        ["252 of 252", "high, incomplete"],
        ["200 of 252", "clean"],
        ["2 of 2", "high, incomplete"],
        ["Nothing matches.", null],
        ["1 of 1", "clean"],
        "@s/plain-249 1.0.0",
        "10 of 10",
    ]);
    assert_eq!(values, expected);
}

#[test]
fn a_page_follows_the_colour_scheme_and_its_picture_joins_tools_to_what_they_reach() {
    let site = Site::new(1);
    let page = site.url("servers/npm/@s/plain-000/1.0.0.html");
    let is_dark = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128";
    let lit = "document.querySelector('.sources li').dispatchEvent(new Event('mouseenter'));
               [...document.querySelectorAll('.map li:not(.dim) span')].map((it) => it.innerText)";
    let values = site.browse(json!([
        { "open": page, "evaluate": is_dark },
        { "open": page, "dark": true, "evaluate": is_dark },
        { "evaluate": lit },
    ]));
    assert_eq!(values, json!([false, true, ["get", "api0.test:443"]]));
}

#[test]
fn openssl_makes_the_keys_and_an_independent_library_accepts_the_signatures() {
    let site = Site::new(1);
    let folder = site.0.path();
    for line in ["genpkey -algorithm ed25519 -out key.pem", "pkey -in key.pem -pubout -out key.pub"] {
        succeed(Command::new("openssl").args(line.split(' ')).current_dir(folder));
    }
    site.report(&["--sign-key", "key.pem"]);
    succeed(command(folder).args(["verify", "site", "--key", "key.pub"]));
    let mut python = Command::new(provided("MCP_AUDIT_TEST_DSSE_PYTHON"));
    let said =
        succeed(python.arg(fixtures("site/independent.py")).args(["site", "key.pub"]).current_dir(folder));
    let read: Value = serde_json::from_str(&said).unwrap();
    let statement = &read["statements"][1];
    let subject = json!([{ "name": "pkg:npm/%40s/plain-000@1.0.0", "digest": { "sha512": "deadbeef" } }]);
    assert_eq!(statement["subject"], subject);
    let manifest = Path::new(statement["predicate"]["manifest"]["name"].as_str().unwrap());
    let digest = sha256(&fs::read(folder.join("site").join(manifest)).unwrap());
    assert_eq!(statement["predicate"]["manifest"]["digest"]["sha256"], digest);
    assert!(
        read["news"][0]["title"].as_str().unwrap().contains("<script>alert(2)</script>]]>&amp;"),
        "{said}"
    );
}
