//! A JSON object whose members keep their order and their bytes.

use std::fmt;

use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Default)]
pub(super) struct Object<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Object<'a> {
    /// Anything that is no object has no members.
    pub(super) fn of(json: &'a str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(own, _)| own == key).map(|(_, value)| value.get())
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    pub(super) fn object(&self, key: &str) -> Self {
        self.raw(key).map(Self::of).unwrap_or_default()
    }

    /// The whole object again, if `change` changes any member that a client may take for `key`. Clients written in
    /// Go ignore the case of a key, and clients differ on which of two they take.
    pub(super) fn changed(
        &self,
        key: &str,
        mut change: impl FnMut(&str) -> Option<String>,
    ) -> Option<String> {
        let is_meant = |own: &str| own.chars().flat_map(char::to_uppercase).eq(key.to_uppercase().chars());
        let new =
            Vec::from_iter(self.0.iter().map(|(own, value)| is_meant(own).then(|| change(value.get()))?));
        new.iter().any(Option::is_some).then(|| {
            let members = self.0.iter().zip(&new).map(|((own, old), new)| {
                format!("{}:{}", Value::from(&**own), new.as_deref().unwrap_or(old.get()))
            });
            format!("{{{}}}", Vec::from_iter(members).join(","))
        })
    }
}

/// The items of a JSON list, with their bytes.
pub(super) fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
