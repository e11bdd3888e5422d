//! Every code and power with its meaning. They are read from the schema, so there is no second list to keep in step.

use std::sync::LazyLock;

use schemars::JsonSchema;

use super::{FindingCode, GapCode, Power};

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Term {
    pub name: String,
    /// One sentence.
    pub meaning: String,
}

pub static FINDINGS: LazyLock<Vec<Term>> = LazyLock::new(terms::<FindingCode>);
pub static GAPS: LazyLock<Vec<Term>> = LazyLock::new(terms::<GapCode>);
pub static POWERS: LazyLock<Vec<Term>> = LazyLock::new(terms::<Power>);

/// What a finding's code, a gap's code or a power means.
pub fn meaning(name: &str) -> Option<&'static str> {
    let mut all = FINDINGS.iter().chain(GAPS.iter()).chain(POWERS.iter());
    all.find(|term| term.name == name).map(|term| term.meaning.as_str())
}

fn terms<T: JsonSchema>() -> Vec<Term> {
    let schema = schemars::schema_for!(T).to_value();
    let variants = schema["oneOf"].as_array().into_iter().flatten();
    let terms = variants.flat_map(|variant| {
        let meaning = variant["description"].as_str().unwrap_or_default().replace('`', "");
        let names = variant["enum"].as_array().into_iter().flatten().chain([&variant["const"]]);
        names.filter_map(move |name| Some(Term { name: name.as_str()?.into(), meaning: meaning.clone() }))
    });
    terms.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_has_a_meaning_of_its_own() {
        assert_eq!(meaning("send-anywhere"), Some("It contacted a host that an argument chose."));
        for term in FINDINGS.iter().chain(GAPS.iter()).chain(POWERS.iter()) {
            assert!(term.meaning.ends_with('.') && meaning(&term.name) == Some(&term.meaning), "{term:?}");
        }
    }
}
