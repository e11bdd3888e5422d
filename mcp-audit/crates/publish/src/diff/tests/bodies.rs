//! What prompts and pages hold.

use mcp_audit_model::digest::sha256;
use serde_json::{Value, json};

use super::{and, between, during, lines};

fn prompt(text: &str) -> Value {
    let body = json!({ "digests": [sha256(text.as_bytes())], "texts": [text] });
    and(during("prompt:p", json!({})), json!({ "bodies": { "prompt:p": body } }))
}

fn page(name: &str, body: &Value) -> Value {
    let phase = format!("resource:{name}");
    and(during(&phase, json!({})), json!({ "bodies": { &phase: body } }))
}

#[test]
fn a_prompt_with_new_words_is_a_change() {
    let changed = |new| lines(&between(prompt("Review v1.2.3 of it."), prompt(new)));
    assert_eq!(changed("Review v1.2.3 of it."), [""; 0]);
    assert_eq!(
        changed("Review v1.2.4\nof it."),
        ["low changed prompt:p: the prompt's text, with no new words"]
    );
    assert_eq!(changed("Publish v1.2.3 of it."), ["medium changed prompt:p: the prompt's text"]);
}

#[test]
fn a_page_is_compared_even_under_a_new_name() {
    let old = json!({ "digests": ["1"], "csp": ["connectDomains https://a.test"] });
    let new =
        json!({ "digests": ["2"], "csp": ["connectDomains https://b.test"], "permissions": ["camera"] });
    assert_eq!(
        lines(&between(page("v", &old), page("v", &new))),
        [
            "medium gained resource:v: the page asks for the permission camera",
            "medium gained resource:v: the page's policy allows connectDomains https://b.test",
            "medium changed resource:v: the page's content",
            "low lost resource:v: the page's policy allows connectDomains https://a.test",
        ]
    );
    assert_eq!(between(page("v", &old), page("w", &new)).headline(), "3 medium");
    assert_eq!(between(page("v", &old), page("w", &old)).changes, []);
}

#[test]
fn what_one_side_did_not_pin_is_no_change() {
    let unpinned = between(during("prompt:p", json!({})), prompt("Review it."));
    assert_eq!((unpinned.changes.len(), unpinned.caveats.len()), (0, 1));
    let unfetched = between(prompt("Review it."), json!({ "bodies": { "prompt:p": {} } }));
    assert_eq!(lines(&unfetched), ["medium unknown prompt:p: what it holds"]);
}
