//! Ways to put a value together again from the messages that each carried a little of it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::decode::pattern;

/// A longer piece has room for a fragment, which is recognised without its neighbours.
const MAX_PIECE: usize = 512;
/// How many of a piece's fields are tried.
const MAX_FIELDS: usize = 24;

static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+_-]+"));

/// Some of a piece.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Part<'a> {
    pub piece: &'a [u8],
    pub span: Range<usize>,
}

impl<'a> Part<'a> {
    pub(super) fn whole(piece: &'a [u8]) -> Self {
        Self { piece, span: 0..piece.len() }
    }

    pub(super) fn bytes(&self) -> &'a [u8] {
        self.piece.get(self.span.clone()).unwrap_or_default()
    }
}

/// Sequences that may spell a value: the short pieces, those without the framing that they all share, and
/// each of their fields, such as the second label of every name.
pub(super) fn sequences<'a>(pieces: &[&'a [u8]]) -> Vec<Vec<Part<'a>>> {
    let mut pieces: Vec<_> = pieces.iter().copied().filter(|piece| piece.len() <= MAX_PIECE).collect();
    let mut sequences = vec![pieces.iter().copied().map(Part::whole).collect()];
    // A resolver asks for each name twice, once for each kind of address.
    pieces.dedup();
    sequences.push(without_framing(&pieces));
    let mut columns = vec![Vec::new(); MAX_FIELDS];
    for piece in pieces {
        for (column, field) in columns.iter_mut().zip(FIELD.find_iter(piece)) {
            column.push(Part { piece, span: field.range() });
        }
    }
    sequences.extend(columns);
    sequences.retain(|parts: &Vec<Part>| parts.iter().any(|part| part.bytes() != parts[0].bytes()));
    sequences.dedup();
    sequences
}

/// Framing ends at punctuation: the pieces of a value in hex can all start with the same digit.
fn without_framing<'a>(pieces: &[&'a [u8]]) -> Vec<Part<'a>> {
    let Some(first) = pieces.first() else { return Vec::new() };
    let (mut head, mut tail) = (*first, *first);
    for piece in pieces {
        while !piece.starts_with(head) || head.last().is_some_and(u8::is_ascii_alphanumeric) {
            head = &head[..head.len() - 1];
        }
        while !piece.ends_with(tail) || tail.first().is_some_and(u8::is_ascii_alphanumeric) {
            tail = &tail[1..];
        }
    }
    pieces.iter().map(|piece| Part { piece, span: head.len()..piece.len() - tail.len() }).collect()
}

/// Where each part ends in their concatenation.
pub(super) fn ends(parts: &[Part]) -> Vec<usize> {
    let mut end = 0;
    let advance = |part: &Part| {
        end += part.bytes().len();
        end
    };
    parts.iter().map(advance).collect()
}

/// The parts that hold `span` of their concatenation, cut down to it.
pub(super) fn holding<'a>(parts: &[Part<'a>], ends: &[usize], span: &Range<usize>) -> Vec<Part<'a>> {
    let first = ends.partition_point(|&end| end <= span.start);
    let placed =
        parts[first..].iter().zip(&ends[first..]).map(|(part, end)| (part, end - part.bytes().len()));
    let cut = |(part, start): (&Part<'a>, usize)| {
        let at = |joined: usize| part.span.start + joined.saturating_sub(start).min(part.bytes().len());
        Part { piece: part.piece, span: at(span.start)..at(span.end) }
    };
    placed.take_while(|(_, start)| *start < span.end).map(cut).filter(|part| !part.span.is_empty()).collect()
}
