//! The ids and names that a server's replies hand out, for the calls that need one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::outcome;
use crate::driver::limits;
use crate::driver::tokenize::Words;

/// The last words of a field that refers to something.
const REFERRING: [&str; 4] = ["id", "name", "handle", "key"];
const LENGTH: usize = 80;

/// By a field's words, run together. The latest wins.
#[derive(Default)]
pub(super) struct Handles(BTreeMap<String, String>);

impl Handles {
    pub(super) fn collect(&mut self, reply: &Value) {
        let text = serde_json::from_str(&outcome::words(reply)).unwrap_or_default();
        for result in [&text, &reply["structuredContent"]] {
            self.walk("", result);
        }
    }

    /// A field of the argument's own name, else one named by its last word: `name` for `entityName`.
    pub(super) fn for_argument(&self, argument: &str) -> Option<&str> {
        let words = Words::of(argument);
        let last = REFERRING.into_iter().find(|word| words.ends_in(word))?;
        self.0.get(&words.joined("")).or_else(|| self.0.get(last)).map(String::as_str)
    }

    fn walk(&mut self, name: &str, value: &Value) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| self.walk(name, field)),
            Value::Array(items) => items.iter().take(1).for_each(|item| self.walk(name, item)),
            Value::String(text) if is_plain(text) && self.0.len() < limits::ARGUMENT_VALUES => {
                let words = Words::of(name);
                if REFERRING.iter().any(|word| words.ends_in(word)) {
                    self.0.insert(words.joined(""), text.clone());
                }
            }
            _ => {}
        }
    }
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
        handles.collect(&json!({ "structuredContent": { "connectionId": "c-1", "userId": "a@b.test" } }));
        handles.collect(&json!({ "content": [{ "text": r#"[{"name": "Ada", "kind": "person"}]"# }] }));
        let found = ["connection_id", "entityName", "userId", "kind"].map(|name| handles.for_argument(name));
        assert_eq!(found, [Some("c-1"), Some("Ada"), None, None]);
    }
}
