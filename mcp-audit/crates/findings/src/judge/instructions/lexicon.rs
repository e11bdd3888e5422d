//! The words of each concept, by `rules/instructions.toml`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use mcp_audit_analysis::tables;
use serde::Deserialize;

use super::passage::{is_letter, respell};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Concept {
    pub concept: String,
    /// Whether it can be commanded and forbidden.
    #[serde(default)]
    pub verb: bool,
    words: String,
}

/// Whose a word is, and whether it must begin and end where a word of the text does.
struct Entry {
    concept: usize,
    begins: bool,
    ends: bool,
}

pub(super) struct Lexicon {
    pub concepts: Vec<Concept>,
    entries: Vec<Entry>,
    searcher: AhoCorasick,
}

pub(super) static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let concepts: Vec<Concept> = tables::rows(include_str!("../../../rules/instructions.toml"));
    let (mut entries, mut patterns) = (Vec::new(), Vec::new());
    for (concept, row) in concepts.iter().enumerate() {
        for word in row.words.split([',', ';', '\n']).map(str::trim).filter(|word| !word.is_empty()) {
            for spelling in spellings(word) {
                let pattern: String = spelling.chars().filter_map(respell).collect();
                let (begins, ends) = (spelling.starts_with(is_letter), spelling.ends_with(is_letter));
                entries.push(Entry { concept, begins, ends });
                patterns.push(pattern);
            }
        }
    }
    // A DFA would take longer to build than most audits take to search.
    let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns);
    Lexicon { concepts, entries, searcher: searcher.expect("a lexicon of modest size") }
});

/// Spells out each choice, such as `(a|the|) key`.
fn spellings(word: &str) -> BTreeSet<String> {
    let parts = word.split_once(')').and_then(|(rest, after)| Some((rest.rsplit_once('(')?, after)));
    let Some(((before, choices), after)) = parts else { return [word.into()].into() };
    choices.split('|').flat_map(|choice| spellings(&format!("{before}{choice}{after}"))).collect()
}

impl Lexicon {
    /// Every word of every concept in a plain, lower-case text. They may overlap.
    pub(super) fn search(&self, text: &str) -> impl Iterator<Item = (&Concept, Range<usize>)> {
        self.searcher.find_overlapping_iter(text).filter_map(move |found| {
            let entry = &self.entries[found.pattern().as_usize()];
            let inside = entry.begins && text[..found.start()].ends_with(is_letter)
                || entry.ends && text[found.end()..].starts_with(is_letter);
            let concept = &self.concepts[entry.concept];
            // In code, a verb is the name of a function.
            let is_code = concept.verb && entry.ends && text[found.end()..].starts_with(['(', '=']);
            (!inside && !is_code).then(|| (concept, found.range()))
        })
    }
}
