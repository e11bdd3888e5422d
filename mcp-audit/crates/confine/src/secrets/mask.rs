//! Replaces texts in a stream, wherever its pieces happen to end.

use aho_corasick::{AhoCorasick, MatchKind};

pub(crate) struct Mask {
    finder: AhoCorasick,
    pairs: Vec<(String, String)>,
    /// The end of the last piece, which may be the start of a text.
    held: Vec<u8>,
}

impl Mask {
    /// Each text, and what takes its place.
    pub(crate) fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().filter(|(text, _)| !text.is_empty()).collect();
        pairs.sort();
        pairs.dedup_by(|one, other| one.0 == other.0);
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .build(pairs.iter().map(|(text, _)| text));
        Self {
            finder: finder.expect("settings are far below the automaton's limit"),
            pairs,
            held: Vec::new(),
        }
    }

    pub(crate) fn whole(&self, bytes: &[u8]) -> Vec<u8> {
        self.finder.replace_all_bytes(bytes, &Vec::from_iter(self.pairs.iter().map(|(_, other)| other)))
    }

    /// All of the stream that is sure so far. Only what could begin a text is held back, so an event is not delayed.
    pub(crate) fn feed(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        let longest = self.finder.max_pattern_len();
        let may_grow = |at: &usize| {
            self.pairs
                .iter()
                .any(|(text, _)| text.len() > bytes.len() - at && text.as_bytes().starts_with(&bytes[*at..]))
        };
        let unsure_from = |from: usize| (from..bytes.len()).find(may_grow).unwrap_or(bytes.len());
        let mut unsure = unsure_from(bytes.len().saturating_sub(longest));
        for found in self.finder.find_iter(&bytes) {
            if found.start() < unsure && unsure < found.end() {
                unsure = unsure_from(found.end());
            }
        }
        self.held = bytes.split_off(unsure);
        self.whole(&bytes)
    }

    pub(crate) fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        self.whole(&held)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pieces_come_to_the_same_as_the_whole(
            texts in prop::collection::vec("[ab]{1,5}", 1..4),
            pieces in prop::collection::vec("[abc]{0,6}", 0..8),
        ) {
            let mut mask = Mask::new(texts.iter().map(|text| (text.clone(), format!("<{}>", text.len()))));
            let expected = mask.whole(pieces.concat().as_bytes());
            let mut fed: Vec<_> = pieces.iter().flat_map(|piece| mask.feed(piece.as_bytes())).collect();
            fed.extend(mask.finish());
            prop_assert_eq!(fed, expected);
        }
    }

    #[test]
    fn an_event_that_cannot_begin_a_secret_is_not_held_back() {
        let mut mask = Mask::new([("swordfish".into(), "x".into())]);
        assert_eq!(mask.feed(b"data: swordfish\n\n"), b"data: x\n\n");
        assert_eq!(mask.feed(b"a sword"), b"a ");
    }
}
