//! What the words of a reply suggest, by `rules/replies.toml`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Regex, RegexSet, RegexSetBuilder};
use serde::Deserialize;

use crate::observe::normalize::regex;
use crate::tables;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Sign {
    AnnouncesFailure,
    NeedsSetUp,
    RefusesInput,
    Absent,
    Empty,
    Confirms,
    Negative,
    SpeaksOfItself,
    BlamesAnswer,
}

#[derive(Deserialize)]
struct Row {
    sign: Sign,
    pattern: String,
    #[cfg(test)]
    examples: Vec<String>,
    #[cfg(test)]
    unlike: Vec<String>,
}

static TABLE: LazyLock<Vec<Row>> =
    LazyLock::new(|| tables::rows(include_str!("../../../rules/replies.toml")));

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    // Unicode's classes would make the set many times larger and slower.
    let ascii = |row: &Row| row.pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[[:word:]]");
    let mut set = RegexSetBuilder::new(TABLE.iter().map(ascii));
    set.case_insensitive(true).ignore_whitespace(true).build().expect("the patterns are valid")
});

pub(super) fn signs(text: &str) -> BTreeSet<Sign> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| regex(r#" "[^"\n]*""#));
    // What it quotes is someone else's.
    let undecorated = QUOTED.replace_all(text, " x").replace(['*', '`'], "").replace('’', "'");
    let text = undecorated.trim_start_matches(|c: char| c.is_whitespace() || "#>-([_⚠\u{fe0f}🔒".contains(c));
    PATTERNS.matches(text).into_iter().map(|row| TABLE[row].sign).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_example_shows_its_sign_and_what_is_unlike_it_does_not() {
        for Row { sign, examples, unlike, .. } in TABLE.iter() {
            examples.iter().for_each(|text| assert!(signs(text).contains(sign), "{sign:?}: {text}"));
            unlike.iter().for_each(|text| assert!(!signs(text).contains(sign), "not {sign:?}: {text}"));
        }
    }
}
