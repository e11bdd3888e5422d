//! What a server says of one of its tools, resources or prompts.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

type Texts = BTreeMap<String, Box<RawValue>>;

/// A tool, resource or prompt, as the server describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Texts")]
#[schemars(!try_from)]
pub struct Definition {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// Everything else that the server said: `inputSchema`, `annotations`, `uri` and so on.
    #[serde(flatten)]
    #[schemars(with = "Map<String, Value>")]
    pub rest: Fields,
}

/// As a server lists it. A resource with no name goes by its address.
impl From<Map<String, Value>> for Definition {
    fn from(mut rest: Map<String, Value>) -> Self {
        let text = |value| match value {
            Value::String(text) => Some(text),
            Value::Null => None,
            other => Some(other.to_string()),
        };
        let name = rest.remove("name").or_else(|| rest.get("uri").or(rest.get("uriTemplate")).cloned());
        let description = rest.remove("description").and_then(text).unwrap_or_default();
        Self { name: name.and_then(text).unwrap_or_default(), description, rest: rest.into_iter().collect() }
    }
}

impl TryFrom<Texts> for Definition {
    type Error = serde_json::Error;

    fn try_from(mut texts: Texts) -> Result<Self, Self::Error> {
        let mut take = |key| texts.remove(key).map(|text| serde_json::from_str(text.get())).transpose();
        let name = take("name")?.ok_or_else(|| serde::de::Error::missing_field("name"))?;
        let description = take("description")?.unwrap_or_default();
        Ok(Self { name, description, rest: Fields { texts, values: OnceLock::new() } })
    }
}

/// A JSON object that is parsed when it is first looked into. Schemas are half of a manifest, and a report on
/// thousands needs only those that changed.
#[derive(Debug, Clone, Default)]
pub struct Fields {
    /// Empty unless it was read from JSON.
    texts: Texts,
    values: OnceLock<Map<String, Value>>,
}

impl Deref for Fields {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        // A value that is too deep, or a number that is too large, stays text.
        let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| text.into());
        self.values
            .get_or_init(|| self.texts.iter().map(|(key, text)| (key.clone(), value(text.get()))).collect())
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.texts.iter().map(|(key, text)| (key, text.get())));
        !self.texts.is_empty() && ours.eq(theirs) || **self == **other
    }
}

impl Serialize for Fields {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl FromIterator<(String, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(fields: I) -> Self {
        Self { texts: Texts::new(), values: Map::from_iter(fields).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Definition {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn layout_makes_no_difference_and_is_not_kept() {
        let (tight, loose) =
            (read(r#"{"name":"t","a":{"x":1,"y":2}}"#), read(r#"{"a": {"y": 2, "x": 1}, "name": "t"}"#));
        assert_eq!(tight, loose);
        assert_ne!(tight, read(r#"{"name":"t","a":{"x":1,"y":3}}"#));
        assert_eq!(
            serde_json::to_string(&loose).unwrap(),
            r#"{"name":"t","description":"","a":{"x":1,"y":2}}"#
        );
    }

    #[test]
    fn what_cannot_be_parsed_stays_text() {
        assert_eq!(read(r#"{"name": "t", "a": 1e999}"#).rest["a"], "1e999");
    }
}
