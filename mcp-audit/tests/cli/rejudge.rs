//! `rejudge`, and the account that `show --evidence` gives.

use std::fs;
use std::path::Path;

use crate::show::{EVIDENCE, MANIFEST, audited};
use crate::support::{self, Output};

fn run(folder: &Path, args: &[&str]) -> Output {
    support::run(support::command(folder).args(args))
}

#[test]
fn a_manifest_is_made_again_in_place_or_elsewhere() {
    let (folder, _) = audited();
    let (folder, manifest) = (folder.path(), folder.path().join(MANIFEST));
    let original = fs::read_to_string(&manifest).unwrap();
    let output = run(folder, &["rejudge", "out", "--out", "again"]);
    assert_eq!((output.code, output.stdout.as_str()), (0, "again: 1 of 1 manifest rejudged, 0 changed\n"));
    assert_eq!(fs::read_to_string(folder.join(MANIFEST.replace("out/", "again/"))).unwrap(), original);

    fs::write(&manifest, original.replace(r#""high""#, r#""low""#)).unwrap();
    assert!(
        run(folder, &["rejudge", "out"]).stdout.starts_with("npm:@a/thief@1.0.0  was medium, now high\n")
    );
    assert_eq!(fs::read_to_string(&manifest).unwrap(), original);
    fs::remove_file(&manifest).unwrap();
    assert!(run(folder, &["rejudge", "out"]).stdout.contains("was missing, now high"));
}

#[test]
fn without_whole_evidence_the_manifest_stays_and_the_cause_is_said() {
    let (folder, _) = audited();
    let [manifest, evidence] = [MANIFEST, EVIDENCE].map(|path| folder.path().join(path));
    let original = fs::read(&manifest).unwrap();
    let refused = |cause: &str| {
        let output = run(folder.path(), &["rejudge", "out"]);
        assert!(output.code == 3 && output.stderr.contains(cause), "{output:?}");
        assert_eq!(fs::read(&manifest).unwrap(), original);
    };
    let lines = fs::read_to_string(&evidence).unwrap();
    fs::write(&evidence, lines.split_inclusive('\n').take(3).collect::<String>()).unwrap();
    refused("stops before its last line");
    fs::remove_file(&evidence).unwrap();
    refused("its evidence is absent");
    let output = run(folder.path(), &["rejudge", "out/npm"]);
    assert!(output.code == 2 && output.stderr.contains("has no .evidence/"), "{output:?}");
}

#[test]
fn the_evidence_is_shown_with_what_became_of_it() {
    let (folder, _) = audited();
    let shown = run(folder.path(), &["show", MANIFEST, "--evidence"]).stdout;
    let account =
        "its 4 events, requests and payloads\n        3  facts\n        0  gaps\n        1  noise  message: ";
    assert!(shown.contains(account), "{shown}");
}
