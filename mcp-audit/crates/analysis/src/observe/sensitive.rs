//! Which paths matter, by `rules/sensitive-paths.toml`.

use std::sync::LazyLock;

use mcp_audit_model::manifest::{Access, Sensitivity};
use regex::RegexSet;
use serde::Deserialize;

use crate::tables;

#[derive(Deserialize)]
struct Row {
    kind: Option<Sensitivity>,
    pattern: String,
    #[cfg(test)]
    example: String,
}

static TABLE: LazyLock<Vec<Row>> =
    LazyLock::new(|| tables::rows(include_str!("../../rules/sensitive-paths.toml")));

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let whole =
        |row: &Row| format!("(?s)^(?:{})$", row.pattern.replace('~', r"(?:\$HOME|/root|/home/[^/]+)"));
    RegexSet::new(TABLE.iter().map(whole)).expect("the patterns are valid")
});

/// Why this access to a path, written from its root, matters.
pub fn sensitivity(path: &str, access: Access) -> Option<Sensitivity> {
    // Every shell reads its start-up files, and git its hooks.
    lookup(path).filter(|kind| *kind != Sensitivity::Persistence || access.changes())
}

pub(super) fn is_sensitive(path: &str) -> bool {
    lookup(path).is_some()
}

fn lookup(path: &str) -> Option<Sensitivity> {
    if !PATTERNS.is_match(path) {
        return None;
    }
    PATTERNS.matches(path).iter().next().and_then(|row| TABLE[row].kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_meets_its_own_row_first() {
        for (number, row) in TABLE.iter().enumerate() {
            assert_eq!(PATTERNS.matches(&row.example).iter().next(), Some(number), "{}", row.example);
            assert_eq!(sensitivity(&row.example, Access::Write), row.kind, "{}", row.example);
        }
    }
}
