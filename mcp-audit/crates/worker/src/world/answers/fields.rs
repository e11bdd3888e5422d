//! What a field of an answer holds, going by its name. The preloads read the same table.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use serde::Deserialize;
use serde_json::{Value, json};

/// The first row whose `names` match a field's words, joined by `_`, gives its value. `{}` stands for an [`item`].
pub(crate) const FIELDS: &str = include_str!("../preload/fields.json");

#[derive(Deserialize)]
struct Row {
    names: String,
    value: Value,
    #[cfg(test)]
    examples: Vec<String>,
}

static TABLE: LazyLock<Vec<Row>> =
    LazyLock::new(|| serde_json::from_str(FIELDS).expect("the table is tested"));

/// The least that any record has.
pub(super) fn item() -> Value {
    json!({ "id": "1", "name": "example" })
}

/// Null for a field that is never invented.
pub(super) fn value_for(name: &str) -> Value {
    match &TABLE[row_of(name)].value {
        Value::Object(_) => item(),
        Value::Array(items) if items[0].is_object() => json!([item()]),
        other => other.clone(),
    }
}

fn row_of(name: &str) -> usize {
    static NAMES: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(TABLE.iter().map(|row| &row.names)).expect("the patterns are valid"));
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Z]+[a-z0-9]*|[a-z0-9]+").expect("the pattern is valid"));
    let words = Vec::from_iter(WORD.find_iter(name).map(|word| word.as_str().to_lowercase())).join("_");
    NAMES.matches(&words).iter().next().unwrap_or(TABLE.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_falls_under_its_row() {
        for (number, row) in TABLE.iter().enumerate() {
            row.examples.iter().for_each(|name| assert_eq!(row_of(name), number, "{name}"));
        }
    }
}
