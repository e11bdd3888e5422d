//! Where compressed streams may start.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Match, Regex};

use super::inflate::Format;
use super::pattern;
use super::source::Source;

/// Formats with no signature are tried at this many of the places where a buffer's text turns into binary.
const MAX_BOUNDARIES: usize = 16;
/// So many of a stream's first bytes may look like text.
const OVERLAP: usize = 10;
/// Symbols that were never base64 decode to noise, which seldom starts with this much text.
const LEAST_DECODED_TEXT: usize = 5;
/// No secret worth following compresses to less.
const SHORTEST: usize = 8;

/// zlib's header is one of four pairs of bytes in practice. After `IDAT` or `fdAT` it starts a PNG's pixels.
static SIGNATURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\x1f\x8b\x08|\x28\xb5\x2f\xfd|PK\x03\x04|(?:IDAT|(?s:fdAT.{4}))?\x78[\x01\x5e\x9c\xda]")
});
static BOUNDARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^[\t\n\r -~]*|[\t\n\r -~]{24})[^\t\n\r -~]"));
/// The end of a part's headers in a multipart body.
static BLANK_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[ -~]{8}\r\n\r\n"));

/// Where to try which format, signatures first.
pub(super) fn candidates<'a>(
    data: &'a [u8],
    source: Source<'a>,
) -> impl Iterator<Item = (Format, Range<usize>)> {
    let signed = SIGNATURES.find_iter(data).filter_map(|signature| {
        let format = match signature.as_bytes()[0] {
            0x1f => Format::Gzip,
            0x28 => Format::Zstd,
            b'P' => Format::Zip,
            0x78 => Format::Zlib,
            _ => return None,
        };
        Some((format, signature.start()..data.len()))
    });
    let (units, least_text) = match source {
        Source::Bytes(units) => (units, 0),
        Source::Unescaped(_) => (&[][..], 0),
        Source::Symbols(units) => (units, LEAST_DECODED_TEXT),
    };
    let boundaries = BOUNDARY.find_iter(data).filter(|boundary| boundary.len() > least_text);
    let near = |boundary: Match| boundary.end().saturating_sub(OVERLAP)..boundary.end();
    let mut starts: BTreeSet<_> = boundaries.take(MAX_BOUNDARIES).flat_map(near).collect();
    starts.extend(BLANK_LINE.find_iter(data).map(|line| line.end()));
    let guesses = units.iter().cloned().chain(starts.into_iter().map(|start| start..data.len()));
    let guesses = guesses.filter(|span| span.len() >= SHORTEST);
    signed.chain(guesses.flat_map(|span| [(Format::Deflate, span.clone()), (Format::Brotli, span)]))
}
