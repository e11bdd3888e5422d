//! Base64, base32 and hex, wherever they start.
//!
//! All the runs of one alphabet in a text are gathered and decoded together, once at each alignment. That
//! keeps the work linear in a script with a hundred thousand long identifiers, and joins wrapped lines and
//! DNS labels on the way.

use std::ops::Range;
use std::sync::LazyLock;

use data_encoding::Specification;
use regex::bytes::Regex;

use super::excerpt::Excerpt;
use super::pattern;
use crate::canary::Encoding;
use crate::canary::spelling::FRAGMENT;

const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
/// What may stand between the runs of one value: a dot, a line break, or the comma of a JSON list.
const JOINT: &str = r#"(?:\.|\r?\n[ \t]*|",\s*")"#;

pub(super) static RADIXES: LazyLock<[Radix; 3]> = LazyLock::new(|| {
    [
        Radix::new(Encoding::Hex, "0123456789abcdef", ("ABCDEF", "abcdef")),
        Radix::new(Encoding::Base32, &format!("{UPPER}234567"), (LOWER, UPPER)),
        Radix::new(Encoding::Base64, &format!("{UPPER}{LOWER}0123456789+/"), ("-_", "+/")),
    ]
});

/// The folders of a URL's path, which are in base64's alphabet too.
static FOLDERS: LazyLock<Regex> = LazyLock::new(|| pattern("^(?:[a-z0-9_-]*/)+"));
/// What random symbols nearly always have, and words and identifiers seldom do.
static JUMBLED: LazyLock<Regex> =
    LazyLock::new(|| pattern("[0-9].*[0-9]|[A-Z][a-z][A-Z]|[a-z][A-Z]{2}[a-z]"));

pub(super) struct Radix {
    pub encoding: Encoding,
    codec: data_encoding::Encoding,
    zero: u8,
    /// The bits in a symbol.
    bits: usize,
    /// The fewest symbols that make whole bytes, and so the number of alignments.
    pub group: usize,
    /// Runs with joints between them, long enough to hold a fragment.
    chain: Regex,
    run: Regex,
}

/// The symbols of a text, with zeros between unrelated chains.
#[derive(Default)]
pub(super) struct Symbols {
    pub excerpt: Excerpt,
    /// The chains that may be compressed data.
    jumbled: Vec<Range<usize>>,
}

impl Radix {
    fn new(encoding: Encoding, symbols: &str, (variants, meanings): (&str, &str)) -> Self {
        let mut specification = Specification::new();
        specification.symbols = symbols.into();
        specification.translate.from = variants.into();
        specification.translate.to = meanings.into();
        let codec = specification.encoding().expect("a valid alphabet");
        let bits = codec.bit_width();
        let symbol = format!("[{}]", regex::escape(&format!("{symbols}{variants}")));
        let shortest = (FRAGMENT * 8).div_ceil(bits);
        let start = format!(r"(?:{symbol}{{{shortest},}}|{symbol}{{4,}}(?:\.{symbol}{{4,}}){{2,}})");
        Self {
            encoding,
            codec,
            zero: symbols.as_bytes()[0],
            bits,
            group: 8 >> bits.trailing_zeros(),
            chain: pattern(&format!("{start}(?:{JOINT}{symbol}+)*=*")),
            run: pattern(&format!("{symbol}+")),
        }
    }

    /// The chains of `text` whose span is `wanted`.
    pub(super) fn gather(&self, text: &[u8], wanted: impl Fn(&Range<usize>) -> bool) -> Symbols {
        let mut symbols = Symbols::default();
        for chain in self.chain.find_iter(text).map(|chain| chain.range()).filter(wanted) {
            self.append(&mut symbols, &text[..chain.end], chain.start);
            if symbols.excerpt.is_full() {
                break;
            }
        }
        symbols
    }

    /// Appends the chain that runs from `at` to the end of `text`.
    fn append(&self, Symbols { excerpt, jumbled }: &mut Symbols, text: &[u8], mut at: usize) {
        let mut starts = vec![excerpt.data.len()];
        // As a piece of their own, folders are not masked with a canary that follows them.
        if let Some(folders) = FOLDERS.find(&text[at..]).filter(|_| self.encoding == Encoding::Base64) {
            excerpt.push(folders.as_bytes(), at..at + folders.end());
            starts.push(excerpt.data.len());
            at += folders.end();
        }
        while let Some(run) = self.run.find_at(text, at).filter(|_| !excerpt.is_full()) {
            at = if text.get(run.end()) == Some(&b'=') { text.len() } else { run.end() };
            excerpt.push(run.as_bytes(), run.start()..at);
        }
        let end = excerpt.data.len();
        starts.retain(|&start| (end - start) * self.bits >= FRAGMENT * 8);
        if starts.first().is_some_and(|&start| JUMBLED.is_match(&excerpt.data[start..])) {
            jumbled.extend(starts.into_iter().map(|start| start..end));
        }
        excerpt.data.resize(end.next_multiple_of(self.group) + self.group, self.zero);
    }

    /// The bytes that the symbols spell from `shift` on, and which of those may be compressed.
    pub(super) fn decode(&self, symbols: &Symbols, shift: usize) -> (Vec<u8>, Vec<Range<usize>>) {
        let data = &symbols.excerpt.data;
        let bytes = self.codec.decode(&data[shift..data.len() - self.group + shift]).unwrap_or_default();
        let aligned = symbols.jumbled.iter().filter(|chain| chain.start % self.group == shift);
        let byte = |symbol: usize| (symbol - shift) * self.bits / 8;
        (bytes, aligned.map(|chain| byte(chain.start)..byte(chain.end)).collect())
    }

    /// The symbols that spell these bytes of [`Self::decode`].
    pub(super) fn spelt_by(&self, bytes: &Range<usize>, shift: usize) -> Range<usize> {
        shift + bytes.start * 8 / self.bits..shift + (bytes.end * 8).div_ceil(self.bits)
    }

    /// The bytes of the first run in `piece`.
    pub(super) fn decode_alone(&self, piece: &[u8]) -> Vec<u8> {
        let mut symbols = self.run.find(piece).map(|run| run.as_bytes().to_vec()).unwrap_or_default();
        let length = symbols.len() * self.bits / 8;
        symbols.resize(symbols.len().next_multiple_of(self.group), self.zero);
        let mut bytes = self.codec.decode(&symbols).unwrap_or_default();
        bytes.truncate(length);
        bytes
    }
}
