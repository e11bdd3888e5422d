//! Peels encodings off data, within a budget, and searches every layer.

mod escapes;
mod excerpt;
mod inflate;
mod pattern;
mod radix;
mod source;
mod streams;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use self::excerpt::Excerpt;
use self::inflate::End;
pub(super) use self::pattern::pattern;
use self::radix::{RADIXES, Radix};
use self::source::Source;
use super::Encoding;
use super::index::{Index, Match};

/// How many encodings may be nested.
const MAX_DEPTH: usize = 24;
/// How much of one compressed stream is read.
const MAX_INFLATED: usize = 32 << 20;
/// What starting a decompressor costs, in bytes of the budget.
const ATTEMPT_COST: usize = 512;

/// The stretches of binary data that could be encoded text.
static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[\t\n\r -~]|(?u:[^\x00-\x7f])){10,}"));

/// What a buffer holds, by spans of that buffer.
#[derive(Debug, Default)]
pub(super) struct Contents {
    pub matches: Vec<Match>,
    /// What a limit kept from being read.
    pub unread: Vec<Range<usize>>,
}

impl Contents {
    /// Adds the contents of a layer. `source` says what each of its spans was made from.
    fn absorb(
        &mut self,
        layer: Self,
        encoding: Option<Encoding>,
        source: impl Fn(&Range<usize>) -> Range<usize>,
    ) {
        self.unread.extend(layer.unread.iter().map(&source));
        for mut found in layer.matches {
            let span = source(&found.span);
            // Whether base64 has anything to escape is chance, and a manifest must not depend on that.
            let is_idle = matches!(encoding, Some(Encoding::Url | Encoding::Json))
                && (span.len() == found.span.len() || found.encodings.first() == Some(&Encoding::Base64));
            found.encodings.splice(..0, encoding.filter(|_| !is_idle));
            self.matches.push(Match { span, ..found });
        }
    }
}

/// One search, and the bytes that it may still decode.
pub(super) struct Search<'a> {
    index: &'a Index,
    pub budget: usize,
    depth: usize,
}

impl<'a> Search<'a> {
    pub(super) fn new(index: &'a Index, budget: usize) -> Self {
        Self { index, budget, depth: 0 }
    }

    /// `units` are parts of the data that may each be a compressed stream.
    pub(super) fn run(&mut self, data: &[u8], units: &[Range<usize>]) -> Contents {
        self.layer(data, Source::Bytes(units))
    }

    /// Searches chunks that were each encoded by themselves. The spans are of their concatenation.
    pub(super) fn run_on_chunks(&mut self, chunks: &[&[u8]]) -> Contents {
        let mut contents = Contents::default();
        for radix in RADIXES.iter() {
            let (mut excerpt, mut start) = (Excerpt::default(), 0);
            for chunk in chunks {
                excerpt.push(&radix.decode_alone(chunk), start..start + chunk.len());
                start += chunk.len();
            }
            if !excerpt.data.is_empty() {
                let layer = self.layer(&excerpt.data, Source::Symbols(&[]));
                contents.absorb(layer, Some(radix.encoding), |span| excerpt.whole_source(span));
            }
        }
        contents
    }

    fn layer(&mut self, data: &[u8], source: Source) -> Contents {
        let mut contents = Contents { matches: self.index.find(data, self.depth > 0), unread: Vec::new() };
        if self.depth > MAX_DEPTH || !self.spend(data.len()) {
            contents.unread.push(0..data.len());
            return contents;
        }
        self.depth += 1;
        if str::from_utf8(data).is_ok() {
            self.text(data, source, &mut contents);
        } else {
            self.text_in_binary(data, &mut contents);
            self.streams(data, source, &mut contents);
        }
        self.depth -= 1;
        contents
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let is_enough = bytes <= self.budget;
        self.budget = self.budget.saturating_sub(bytes);
        is_enough
    }

    fn text(&mut self, text: &[u8], source: Source, contents: &mut Contents) {
        for radix in RADIXES.iter() {
            self.radix(radix, text, source, contents);
        }
        if let Some((encoding, excerpt)) = escapes::undo(text) {
            let layer = self.layer(&excerpt.data, Source::Unescaped(&excerpt));
            contents.absorb(layer, Some(encoding), |span| excerpt.source(span));
            contents.unread.extend(excerpt.cut_at().map(|cut| cut..text.len()));
        }
    }

    fn radix(&mut self, radix: &Radix, text: &[u8], source: Source, contents: &mut Contents) {
        let symbols = radix.gather(text, |chain| match source {
            Source::Unescaped(excerpt) => excerpt.is_altered(chain),
            Source::Bytes(_) | Source::Symbols(_) => true,
        });
        let excerpt = &symbols.excerpt;
        contents.unread.extend(excerpt.cut_at().map(|cut| cut..text.len()));
        for shift in (0..radix.group).filter(|_| !excerpt.data.is_empty()) {
            if self.budget == 0 {
                return contents.unread.push(excerpt.whole_source(&(0..excerpt.data.len())));
            }
            let (data, units) = radix.decode(&symbols, shift);
            let source = |span: &Range<usize>| excerpt.whole_source(&radix.spelt_by(span, shift));
            contents.absorb(self.layer(&data, Source::Symbols(&units)), Some(radix.encoding), source);
        }
    }

    fn text_in_binary(&mut self, data: &[u8], contents: &mut Contents) {
        let mut excerpt = Excerpt::default();
        for text in TEXT.find_iter(data) {
            excerpt.push(text.as_bytes(), text.range());
            excerpt.data.push(0);
            if excerpt.is_full() {
                contents.unread.push(text.end()..data.len());
                break;
            }
        }
        if !excerpt.data.is_empty() {
            let mut layer = Contents::default();
            self.text(&excerpt.data, Source::Bytes(&[]), &mut layer);
            contents.absorb(layer, None, |span| excerpt.source(span));
        }
    }

    fn streams(&mut self, data: &[u8], source: Source, contents: &mut Contents) {
        // The ends of the streams that were read, by their starts.
        let mut known = BTreeMap::new();
        for (format, span) in streams::candidates(data, source) {
            if known.range(..=span.start).next_back().is_some_and(|(_, &end)| span.start < end) {
                continue;
            }
            if !self.spend(ATTEMPT_COST) {
                return contents.unread.push(0..data.len());
            }
            let inflated = format.inflate(&data[span.clone()], MAX_INFLATED.min(self.budget));
            self.spend(inflated.read + inflated.lost);
            if !format.is_credible(&inflated) {
                self.spend(inflated.data.len());
                continue;
            }
            let stream = span.start..span.start + inflated.read;
            if inflated.end == End::Limited {
                contents.unread.push(span);
            }
            // Noise can pass for a bare stream, and must not hide a real one that overlaps it.
            if inflated.end == End::Finished && format.is_signed() {
                known.insert(stream.start, stream.end);
            }
            let layer = self.layer(&inflated.data, Source::Bytes(&[]));
            contents.absorb(layer, Some(format.encoding()), |_| stream.clone());
        }
    }
}
