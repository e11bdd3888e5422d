//! The parts of the JSON Schemas of our TOML files. They keep to draft 7, which TOML editors read.

use mcp_audit_model::manifest::glossary::Term;
use serde_json::{Value, json};

pub(super) fn document(title: &str, mut root: Value) -> Value {
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = title.into();
    root
}

/// A table with no other keys than these.
pub(super) fn table(keys: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": keys, "required": required, "additionalProperties": false })
}

/// A table whose keys are the user's.
pub(super) fn map_of(description: &str, values: Value) -> Value {
    json!({ "description": description, "type": "object", "additionalProperties": values })
}

pub(super) fn list_of(description: &str, items: Value) -> Value {
    json!({ "description": description, "type": "array", "items": items })
}

pub(super) fn text(description: &str) -> Value {
    json!({ "description": description, "type": "string" })
}

pub(super) fn choices<'a>(terms: impl Iterator<Item = &'a Term>) -> Value {
    let each = terms.map(|term| json!({ "const": term.name, "description": term.meaning }));
    json!({ "oneOf": Vec::from_iter(each) })
}
