//! Finds canaries in plain bytes.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::{Canary, Content, Secret};

#[derive(Debug)]
pub struct Index {
    automaton: AhoCorasick,
    owners: Vec<usize>,
}

impl Index {
    pub fn new(canaries: &[Canary]) -> Self {
        let (mut owners, mut texts) = (Vec::new(), Vec::new());
        for (owner, canary) in canaries.iter().enumerate() {
            match &canary.content {
                Content::Made(tokens) => texts.extend(tokens.iter().map(|token| token.text.clone())),
                Content::Real(Secret(value)) => texts.extend(value.clone().filter(|value| !value.is_empty())),
            }
            owners.resize(texts.len(), owner);
        }
        Self { automaton: AhoCorasick::new(texts).expect("few, short patterns"), owners }
    }

    pub fn find(&self, data: &[u8]) -> Vec<(usize, Range<usize>)> {
        self.automaton.find_iter(data).map(|found| (self.owners[found.pattern()], found.range())).collect()
    }
}
