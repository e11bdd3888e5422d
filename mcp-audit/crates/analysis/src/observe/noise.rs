//! The named rules under which an observation is left out of a manifest. `rules/noise.toml` explains each.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::tables;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Noise {
    RuntimeRead,
    RuntimeWrite,
    ModuleRead,
    ModuleSearch,
    Descriptor,
    ExistenceCheck,
    FolderNotMade,
    ImpliedChange,
    CleanUp,
    ProcessLifetime,
    EntryPoint,
    PathSearch,
    IoUringSetup,
    Resolver,
    AddressSorting,
    OwnName,
    ContactedName,
    Bind,
    Browser,
    ProbeEffect,
    FileContent,
    Log,
    Message,
}

#[derive(Deserialize)]
struct Row {
    rule: String,
    why: String,
    #[serde(default)]
    paths: Vec<Paths>,
    #[cfg(test)]
    example: Vec<String>,
}

#[derive(Deserialize)]
struct Paths {
    pattern: String,
    #[cfg(test)]
    example: String,
}

static TABLE: LazyLock<BTreeMap<Noise, Row>> = LazyLock::new(|| {
    let keyed = |row: Row| (toml::Value::from(&*row.rule).try_into().expect("a row names a rule"), row);
    tables::rows(include_str!("../../rules/noise.toml")).into_iter().map(keyed).collect()
});

static PATHS: LazyLock<BTreeMap<Noise, Regex>> = LazyLock::new(|| {
    let any_of = |row: &Row| Vec::from_iter(row.paths.iter().map(|paths| &*paths.pattern)).join("|");
    let with_paths = TABLE.iter().filter(|(_, row)| !row.paths.is_empty());
    with_paths.map(|(rule, row)| (*rule, Regex::new(&any_of(row)).expect("the patterns are valid"))).collect()
});

impl Noise {
    pub fn name(self) -> &'static str {
        &TABLE[&self].rule
    }

    pub fn why(self) -> &'static str {
        &TABLE[&self].why
    }

    /// Whether the path is among the rule's.
    pub(super) fn covers(self, path: &str) -> bool {
        PATHS.get(&self).is_some_and(|paths| paths.is_match(path))
    }

    /// What a launch's `folded` says in place of such accesses.
    pub(super) fn word(self) -> Option<&'static str> {
        match self {
            Self::RuntimeRead | Self::RuntimeWrite | Self::Descriptor => Some("runtime"),
            Self::ModuleRead | Self::ModuleSearch => Some("modules"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example;

    #[test]
    fn every_rule_has_a_row() {
        let rules = schemars::schema_for!(Noise).to_value()["enum"].as_array().unwrap().len();
        assert_eq!(TABLE.len(), rules);
    }

    #[test]
    fn each_example_falls_under_its_rule() {
        let before = example::play(&[]).observe().account.noise;
        for (rule, row) in TABLE.iter() {
            let after = example::play(&row.example).observe().account.noise;
            // A start alone is the example of a rule that has no steps.
            let least = if row.example.is_empty() { None } else { before.get(rule) };
            assert!(after.get(rule) > least, "{}: {after:?}", row.rule);
            for Paths { pattern, example } in &row.paths {
                assert!(Regex::new(pattern).unwrap().is_match(example) && rule.covers(example), "{example}");
            }
        }
    }
}
