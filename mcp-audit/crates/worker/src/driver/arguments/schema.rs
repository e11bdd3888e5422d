//! One view of a schema, with its references followed and one branch of each union taken.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::driver::limits;

/// The most schemas that are merged into one view.
const PARTS: usize = 32;

/// The schemas that all apply to one value, outermost first.
pub(super) struct Schema<'a>(Vec<&'a Value>);

impl<'a> Schema<'a> {
    pub(super) fn resolve(schema: &'a Value, root: &'a Value) -> Self {
        Self::resolve_all(&[schema], root)
    }

    pub(super) fn resolve_all(schemas: &[&'a Value], root: &'a Value) -> Self {
        let mut view = Self(Vec::new());
        schemas.iter().for_each(|schema| view.add(schema, root));
        view
    }

    fn add(&mut self, schema: &'a Value, root: &'a Value) {
        if self.0.len() >= PARTS || self.0.iter().any(|part| std::ptr::eq(*part, schema)) {
            return;
        }
        self.0.push(schema);
        let reference = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        let target =
            reference.and_then(|pointer| root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()));
        let all = schema["allOf"].as_array().into_iter().flatten();
        let branches =
            ["anyOf", "oneOf"].into_iter().filter_map(|union| best_branch(schema[union].as_array()?));
        target.into_iter().chain(all).chain(branches).for_each(|part| self.add(part, root));
    }

    /// The keyword's value, or null.
    pub(super) fn get(&self, keyword: &str) -> &'a Value {
        self.0.iter().map(|part| &part[keyword]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    pub(super) fn count(&self, keyword: &str) -> Option<usize> {
        self.get(keyword).as_u64().map(|count| count.try_into().unwrap_or(usize::MAX))
    }

    /// The constant, or a member of the enumeration: its default, if it has one.
    pub(super) fn fixed_value(&self) -> Option<&'a Value> {
        let members = self.get("enum").as_array().map_or(&[][..], Vec::as_slice);
        let usable = |value: &&Value| !value.is_null() && *value != "" && is_small(value);
        let default = Some(self.get("default")).filter(|default| members.contains(default));
        [self.get("const")].into_iter().chain(default).chain(members).find(usable)
    }

    /// The type, declared or implied.
    pub(super) fn kind(&self) -> &'a str {
        let declared = match self.get("type") {
            Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null"),
            kind => kind.as_str(),
        };
        let implied = [("properties", "object"), ("items", "array"), ("minimum", "number")];
        let implied = implied.into_iter().find(|(keyword, _)| !self.get(keyword).is_null());
        declared.or(implied.map(|(_, kind)| kind)).unwrap_or(match self.get("default") {
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
            _ => "string",
        })
    }

    /// Each property, with all the schemas that describe it.
    pub(super) fn properties(&self) -> BTreeMap<&'a str, Vec<&'a Value>> {
        let mut properties = BTreeMap::<_, Vec<_>>::new();
        let all = self.0.iter().filter_map(|part| part["properties"].as_object()).flatten();
        for (name, schema) in all.filter(|(name, _)| is_name(name)).take(limits::ARGUMENT_VALUES) {
            properties.entry(name.as_str()).or_default().push(schema);
        }
        properties
    }

    pub(super) fn required(&self) -> BTreeSet<&'a str> {
        let names = self.0.iter().filter_map(|part| part["required"].as_array()).flatten();
        names.filter_map(Value::as_str).filter(|name| is_name(name)).take(limits::ARGUMENT_VALUES).collect()
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= 200
}

/// Whether a value from a schema is small enough to send back many times over.
pub(super) fn is_small(value: &Value) -> bool {
    value.to_string().len() <= limits::TEXT_LENGTH
}

/// The first branch that asks for something, and best one that refers to nothing, since it cannot recur.
fn best_branch(branches: &[Value]) -> Option<&Value> {
    let is_void =
        |branch: &Value| branch["type"] == "null" || branch.get("not").is_some() || branch["const"] == "";
    branches.iter().take(PARTS).min_by_key(|branch| (is_void(branch), branch.get("$ref").is_some()))
}
