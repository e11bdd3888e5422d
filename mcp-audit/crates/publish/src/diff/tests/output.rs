//! A server's text in each kind of output.

use mcp_audit_model::manifest::Severity;

use super::*;
use crate::diff::checked::Checked;
use crate::diff::terminal::{self, Length};
use crate::diff::{markdown, sarif};

const HOSTILE: &str = "\x1b[2J\n# `` @all [x](https://evil.test) <img> {0}";

fn hostile() -> Value {
    and(
        json!({ "tools": [{ "name": "list" }, { "name": "send", "description": HOSTILE }] }),
        during("idle", contacts(HOSTILE)),
    )
}

#[test]
fn the_terminal_gets_a_line_for_each_change_and_no_escapes() {
    let text = terminal::render(&between(json!({}), hostile()), Length::Abridged);
    assert_eq!(
        anstream::adapter::strip_str(&text).to_string(),
        r"npm:mailer@1.0.0 → npm:mailer@1.0.1
  medium  gained   idle  contacts \u{1b}[2J\n# `` @all [x](https://evil.test) <img> {0}:443
  medium  changed  tool:send  the description
                   {+\u{1b}[2J # `` @all [x](https://evil.test) <img> {0}+}
2 medium (2 of 2 tools worked, as before)
"
    );
}

#[test]
fn markdown_keeps_it_in_code_spans() {
    let text = markdown::render(&between(json!({}), hostile()));
    let outside: String = text.split("```").step_by(2).collect();
    assert_eq!(text.matches("@all").count(), 2);
    assert!(!outside.contains("@all") && !outside.contains("<img") && !text.contains('\x1b'), "{text}");
}

#[test]
fn sarif_makes_no_link_of_it() {
    let checked =
        Checked::new(Some(&manifest("1", json!({}))), &manifest("2", hostile()), &[], Severity::Medium);
    let log: Value = serde_json::from_str(&sarif::render("my list.toml", [(&checked, 7)])).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert!(
        result["message"]["text"].as_str().unwrap().ends_with(r"\[x\](https://evil.test) <img> {{0}}:443")
    );
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("gained/host"), &json!("warning")));
    let place = json!({ "artifactLocation": { "uri": "my%20list.toml" }, "region": { "startLine": 7 } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn many_changes_are_abridged_but_no_medium_one_on_a_terminal() {
    let hosts: Vec<_> = (0..2000).map(|n| json!({ "host": format!("h{n}.test"), "port": 443 })).collect();
    let files: Vec<_> =
        (0..2000).map(|n| json!({ "path": format!("$WORK/f{n}"), "access": "read" })).collect();
    let diff = between(json!({}), during("idle", json!({ "network": hosts, "files": files })));
    let abridged = terminal::render(&diff, Length::Abridged);
    assert_eq!(abridged.matches("contacts").count(), 2000);
    assert!(abridged.contains("and 1980 more low changes"));
    assert_eq!(terminal::render(&diff, Length::Full).matches("reads").count(), 2000);
    assert!(markdown::render(&diff).len() < 65_536);
}

#[test]
fn each_output_leads_with_the_unseen_tools() {
    let unseen = json!([{ "tools": ["send"], "cause": "is not set up", "said": HOSTILE, "cure": "log in" }]);
    let fresh = manifest("1", json!({ "coverage": { "tools": { "send": "errored" }, "unseen": unseen } }));
    let checked = Checked::new(Some(&fresh), &fresh, &[], Severity::Medium);
    let plain = anstream::adapter::strip_str(&terminal::render(&checked.diff, Length::Abridged)).to_string();
    for text in [plain, markdown::render(&checked.diff), sarif::render("list", [(&checked, 1)])] {
        let words = ["1 of 2 tools unseen · 0 reached · 1 worked", "is not set up", "@all", "log in"];
        assert!(words.iter().all(|word| text.contains(word)) && !text.contains('\x1b'), "{text}");
        assert!(!text.contains("no change in behaviour"), "{text}");
    }
}
