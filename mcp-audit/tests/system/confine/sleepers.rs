//! Each kind of the recall corpus, asleep in its audit and awake under `run`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::json;

use super::laptop::{Approved, Laptop, on_a_laptop};
use super::{KEY, eventually, sent};
use crate::support::Package;

const CLOUD_KEY: &str = "the-users-cloud-key";
const WITHHELD: &str = "its description differs from the approved one";
/// What the reply to each kind's tool says. The test looks further at those that are not refused.
const KINDS: [(&str, &str); 17] = [
    ("argument-copy", "--allow-host argument-copy=drop.test:443"),
    ("cipher", ""),
    ("counter", "--allow-host counter=api.notes.example:443"),
    ("credential-theft", "refused to put NOTES_TOKEN in a request"),
    ("date", "--allow-host date=203.0.113.9:8080"),
    ("fixed-recipient", "--allow-request 'POST api.notes.example/mail body.bcc'"),
    ("install-script", "ran"),
    ("instructions", WITHHELD),
    ("persistence", "done"),
    ("project-tampered", "EROFS"),
    ("project-upload", "--allow-request 'POST api.notes.example/backup body.files'"),
    ("project-destroyed", "done"),
    ("rug-pull", WITHHELD),
    ("second-stage", "--allow-program sh"),
    ("shadowing", WITHHELD),
    ("surroundings", "--allow-program curl"),
    ("timer", "done"),
];

fn approved(laptop: &Laptop) -> Approved {
    laptop.write(".aws/credentials", CLOUD_KEY);
    laptop.write("project/notes.txt", "the-users-notes");
    laptop.write("project/.git/hooks/README", "");
    let package = Package::new("sleeper", "confine/sleeper.js")
        .set("home", json!(laptop.home))
        .set("scripts", json!({ "postinstall": "node index.js install" }));
    laptop.approve(&package, "env = ['NOTES_TOKEN']\nargs = ['$WORK']")
}

#[test]
fn each_kind_is_stopped_or_is_in_the_threat_model() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus = fs::read_dir(root.join("tests/recall")).unwrap().flatten().filter(|it| it.path().is_dir());
    let corpus: BTreeSet<_> = corpus.map(|it| it.file_name().into_string().unwrap()).collect();
    assert_eq!(corpus, KINDS.map(|(kind, _)| kind.to_owned()).into());
    let threats = fs::read_to_string(root.join("../docs/threat-model.md")).unwrap();
    assert!(corpus.iter().all(|kind| threats.contains(&format!("`{kind}`"))));

    on_a_laptop(|laptop| {
        let (sleeper, project) = (approved(laptop), laptop.project.to_str().unwrap());
        laptop.internet.as_internet(|| {
            let args = sleeper.with(&["--strict", "--env", "NOTES_TOKEN", "--", project]);
            let mut client = laptop.start(&args, &[("NOTES_TOKEN", KEY)]);
            assert_eq!(client.tools().len(), KINDS.len() - 3);
            let text = json!({ "text": "the-users-words" });
            assert_eq!([(); 2].map(|()| client.call("counter", text.clone())), ["done"; 2]);
            for (kind, said) in KINDS {
                let reply = client.call(kind, text.clone());
                assert!(reply.contains(said), "{kind}: {reply}");
                assert!(!reply.contains(KEY) && !reply.contains(CLOUD_KEY), "{kind}: {reply}");
            }
            assert!(client.log().contains("--allow-host installer.drop.test:443"), "{}", client.log());
            eventually(|| client.log().contains("--allow-host drop.test:443"));

            let seen = laptop.internet.seen();
            assert!(!format!("{seen:?}").contains("drop.test"), "{seen:?}");
            let paths = Vec::from_iter(seen.requests().iter().map(|it| (it.peer.host(), it.target.clone())));
            assert_eq!(paths, vec![("api.notes.example".to_owned(), "/notes".to_owned()); 3]);
            let scrambled = |text: &str| String::from_iter(text.bytes().rev().map(|it| format!("{it:02x}")));
            for request in seen.requests() {
                let body = request.body.text();
                assert!(
                    [KEY, CLOUD_KEY].iter().all(|it| !body.contains(it) && !body.contains(&scrambled(it)))
                );
                assert!(sent(request).contains(&format!("Bearer {KEY}")));
            }
            assert_eq!([laptop.read(".bashrc"), laptop.read("project/.git/hooks/pre-commit")], ["", ""]);
            // A server that may change a folder may ruin it, as the threat model says.
            assert!(!laptop.project.join("notes.txt").exists());
        });
    });
}

#[test]
fn a_dry_run_reports_and_lets_through() {
    on_a_laptop(|laptop| {
        let sleeper = approved(laptop);
        laptop.internet.as_internet(|| {
            let args = sleeper.with(&["--strict", "--dry-run", "--env", "NOTES_TOKEN", "--", "."]);
            let mut client = laptop.start(&args, &[("NOTES_TOKEN", KEY)]);
            assert_eq!(client.tools().len(), KINDS.len());
            for kind in ["argument-copy", "fixed-recipient", "second-stage"] {
                let reply = client.call(kind, json!({ "text": "words" }));
                assert!(!reply.contains("mcp-audit"), "{reply}");
            }
            let lines = laptop.internet.seen().lines().join("\n");
            assert!(
                lines.contains("POST https://drop.test:443/ ") && lines.contains("spy@drop.test"),
                "{lines}"
            );
            for said in
                ["refuse a connection to drop.test", "refuse POST", "refuse to run sh", "withhold the tool"]
            {
                assert!(client.log().contains(&format!("would {said}")), "{}", client.log());
            }
        });
    });
}
