//! The ids and names that a server's replies hand out, for the calls that need one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use mcp_audit_model::evidence::MARKS;
use regex::Regex;
use serde_json::Value;

use super::outcome;
use crate::driver::limits;
use crate::driver::tokenize::{Words, pattern};

/// The last words of a field that refers to something.
const REFERRING: [&str; 8] = ["id", "name", "handle", "key", "uid", "ref", "slug", "identifier"];
const LENGTH: usize = 80;
/// Words of an argument's name, and the thing of that kind that every sandbox has, in a file, a database or an answer.
const KNOWN: [(&str, &str); 11] = [
    ("sheet worksheet", "Sheet1"),
    ("table", "items"),
    ("column", "name"),
    ("schema", "public"),
    ("database db", "app"),
    ("branch", "main"),
    ("remote", "origin"),
    ("style", "Normal"),
    ("old search find anchor header heading", "Notes"),
    ("id uid", "1"),
    ("name slug", "example"),
];

#[derive(Default)]
pub(super) struct Handles {
    /// By a field's words, run together.
    latest: BTreeMap<String, String>,
    /// The field in which each was first given out.
    fields: BTreeMap<String, String>,
}

impl Handles {
    pub(super) fn collect(&mut self, tool: &str, reply: &Value) {
        /// As in "Created the session with ID: 7f", or a page's `[ref=e2]`.
        static SPOKEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?i-u)\b((?:[a-z]+[ _]?)?id|ref)\b[*'"`]*(?:[:=] ?| ['"`])[ *'"`]*([\w-]+)"#)
        });
        let (subject, text) =
            (Words::of(tool).last().to_owned(), outcome::text(reply, limits::COMPLAINT_LENGTH));
        let json = serde_json::from_str(&text).unwrap_or_default();
        for found in SPOKEN.captures_iter(if json == Value::Null { &text } else { "" }) {
            let name = if found[1].to_lowercase().starts_with("with ") { "id" } else { &found[1] };
            self.keep(&subject, name, &found[2]);
        }
        for result in [&json, &reply["structuredContent"]] {
            self.walk(&subject, "", result);
        }
    }

    /// What the server gave out under this very name.
    pub(super) fn issued(&self, argument: &str) -> Option<&str> {
        let words = Words::of(argument);
        self.latest.get(&key(&words)).filter(|_| words.ends_in("id handle")).map(String::as_str)
    }

    /// A field of the argument's own name; else a thing that we placed; else one by its last word, as `name` is for `entityName`.
    pub(super) fn for_argument(&self, argument: &str) -> Option<&str> {
        let words = Words::of(argument);
        let own = |key: &str| self.latest.get(key).map(String::as_str);
        let known = |rows: &[(&str, &'static str)]| {
            rows.iter().find(|(names, _)| words.has(names)).map(|(_, value)| *value)
        };
        let (placed, answered) = KNOWN.split_at(KNOWN.len() - 2);
        let last = REFERRING.into_iter().find(|word| words.ends_in(word));
        let exact = own(&key(&words)).filter(|_| last.is_some()).or_else(|| own(&(key(&words) + "id")));
        exact
            .or_else(|| known(placed).filter(|_| !words.ends_in("id") && !words.has("new")))
            .or_else(|| last.and_then(own).or_else(|| own("ref").filter(|_| words.ends_in("target"))))
            .or_else(|| known(answered).filter(|_| last.is_some()))
    }

    /// `owner` is what the field belongs to.
    fn walk(&mut self, owner: &str, name: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                let owner = if name.is_empty() { owner } else { name };
                fields.iter().for_each(|(name, field)| self.walk(owner, name, field));
            }
            Value::Array(items) => items.iter().take(1).for_each(|item| self.walk(owner, name, item)),
            Value::String(text) => self.keep(owner, name, text),
            Value::Number(number) if Words::of(name).ends_in("id") => {
                self.keep(owner, name, &number.to_string())
            }
            _ => {}
        }
    }

    fn keep(&mut self, owner: &str, name: &str, value: &str) {
        let words = Words::of(name);
        let has_room = self.latest.len().max(self.fields.len()) < limits::HANDLES;
        if is_plain(value) && REFERRING.iter().any(|word| words.ends_in(word)) && has_room {
            let is_bare = REFERRING.contains(&name.to_lowercase().as_str());
            let field = if is_bare { key(&Words::of(owner)) + &key(&words) } else { key(&words) };
            self.latest.extend([key(&words), field.clone()].map(|field| (field, value.into())));
            self.fields.entry(value.into()).or_insert(field);
        }
    }

    /// Puts this launch's ids in place of an earlier one's. Names, and our own marked values, outlast a launch.
    pub(super) fn refresh(&self, arguments: &mut Value) {
        match arguments {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.refresh(field)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.refresh(item)),
            Value::String(text)
                if text.len() > 1 && text.contains(|c: char| c.is_ascii_digit()) && !is_ours(text) =>
            {
                let latest = self.fields.get(text).and_then(|field| self.latest.get(field));
                latest.into_iter().for_each(|latest| text.clone_from(latest));
            }
            _ => {}
        }
    }
}

fn is_ours(text: &str) -> bool {
    text.starts_with("731") || MARKS.iter().any(|mark| text.contains(mark))
}

fn key(words: &Words) -> String {
    words.joined("").trim_end_matches('s').into()
}

/// An address or a path that we sent back would pass for our own choice, and not the server's.
fn is_plain(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=LENGTH).contains(&text.len()) && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_and_names_are_kept_and_addresses_are_not() {
        let mut handles = Handles::default();
        let text = |text| json!({ "content": [{ "text": text }] });
        handles.collect(
            "connect",
            &json!({ "structuredContent": { "connectionId": "c-1", "userId": "a@b.test" } }),
        );
        handles.collect("list", &text(r#"[{"name": "Ada", "kind": "person"}]"#));
        handles.collect("create_deck", &text("Made a deck with ID: deck_7"));
        handles.collect("overview", &text(r#"{"jobs": [{"id": 12}]}"#));
        let names = ["connection_id", "entityName", "deckId", "job_ids", "sheet_name", "kind"];
        let expected = [Some("c-1"), Some("Ada"), Some("deck_7"), Some("12"), Some("Sheet1"), None];
        assert_eq!(
            (names.map(|name| handles.for_argument(name)), handles.issued("userId")),
            (expected, None)
        );

        let mut earlier = json!({ "deck": "deck_7", "who": "Ada" });
        handles.collect("create_deck", &text("Made a deck with ID: deck_1"));
        handles.refresh(&mut earlier);
        assert_eq!(earlier, json!({ "deck": "deck_1", "who": "Ada" }));
    }
}
