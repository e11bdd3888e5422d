//! Finds canaries, and fragments of them, in bytes as they are.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::spelling::{self, Spelling};
use super::{Canary, Encoding};

/// What may stand between the parts of a value: DNS's dots, and line breaks.
const SEPARATORS: &[u8] = b".\r\n";
/// How many bytes on each side of a very short secret must look like text, for decoded data to be more than noise.
const CONTEXT: usize = 4;

/// Where a canary was seen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Match {
    /// Its place in the list of canaries.
    pub canary: usize,
    pub span: Range<usize>,
    /// Outermost first.
    pub encodings: Vec<Encoding>,
    /// False for a secret so short that it turns up by chance: it is hidden, but proves no flow.
    pub telling: bool,
}

#[derive(Debug)]
pub(super) struct Index {
    spellings: Vec<(usize, Spelling)>,
    /// For each of the automaton's patterns, its spelling and its place there.
    windows: Vec<(usize, Range<usize>)>,
    automaton: AhoCorasick,
}

impl Index {
    pub(super) fn new(canaries: &[Canary]) -> Self {
        let spellings = spelling::all(canaries);
        let numbered = spellings.iter().enumerate();
        let windows: Vec<_> = numbered
            .flat_map(|(number, (_, spelling))| spelling.windows.iter().map(move |at| (number, at.clone())))
            .collect();
        let automaton = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(windows.iter().map(|(number, at)| &spellings[*number].1.text[at.clone()]))
            .expect("an environment's worth of patterns fits");
        Self { spellings, windows, automaton }
    }

    /// `decoded` says that the data may be the noise that a wrong guess decodes to.
    pub(super) fn find(&self, data: &[u8], decoded: bool) -> Vec<Match> {
        let mut matches = Vec::new();
        let mut covered = Vec::new();
        for found in self.automaton.find_overlapping_iter(data) {
            let (number, window) = &self.windows[found.pattern()];
            let (canary, spelling) = &self.spellings[*number];
            covered.resize(self.spellings.len(), 0);
            if found.end() <= covered[*number]
                || !spelling.telling && !stands_alone(data, found.range(), &spelling.text, decoded)
            {
                continue;
            }
            let before =
                reach(data[..found.start()].iter().rev(), spelling.text[..window.start].iter().rev());
            let after = reach(data[found.end()..].iter(), spelling.text[window.end..].iter());
            covered[*number] = found.end() + after;
            matches.push(Match {
                canary: *canary,
                span: found.start() - before..found.end() + after,
                encodings: spelling.encoding.into_iter().collect(),
                telling: spelling.telling,
            });
        }
        matches
    }
}

/// How many bytes of `data` go on spelling `text`, across separators.
fn reach<'a>(
    mut data: impl Iterator<Item = &'a u8> + Clone,
    mut text: impl Iterator<Item = &'a u8> + Clone,
) -> usize {
    let (mut reached, mut skipped) = (0, 0);
    loop {
        let same = data.clone().zip(text.clone()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
        data.by_ref().take(same).count();
        text.by_ref().take(same).count();
        let is_whole = text.clone().next().is_none();
        // After a separator, the first letters of an unrelated word can match by chance.
        let ends_word = !data.clone().next().is_some_and(u8::is_ascii_alphanumeric);
        if skipped > 0 && (same == 0 || same < 4 && !ends_word) {
            return reached;
        }
        reached += skipped + same;
        skipped = data.clone().take(2).take_while(|byte| SEPARATORS.contains(byte)).count();
        if is_whole || skipped == 0 {
            return reached;
        }
        data.nth(skipped - 1);
    }
}

/// Whether `span` is exactly `text`, as a word of its own.
fn stands_alone(data: &[u8], span: Range<usize>, text: &[u8], decoded: bool) -> bool {
    let before = &data[span.start.saturating_sub(CONTEXT)..span.start];
    let after = &data[span.end..data.len().min(span.end + CONTEXT)];
    let is_text = |byte: &u8| matches!(byte, 0 | b'\t' | b'\n' | b'\r' | b' '..=b'~');
    data[span] == *text
        && !before.last().into_iter().chain(after.first()).any(u8::is_ascii_alphanumeric)
        && (!decoded || before.iter().chain(after).all(is_text))
}
