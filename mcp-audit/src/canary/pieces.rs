//! Ways to put a value together again from the messages that each carried a little of it.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::decode::pattern;

/// A longer piece has room for a fragment, which is recognised without its neighbours.
const MAX_PIECE: usize = 512;
/// How many of a piece's fields are tried.
const MAX_FIELDS: usize = 24;

static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+_-]+"));

/// Sequences that may spell a value: the short pieces, those without the framing that they all share, and
/// each of their fields, such as the second label of every name.
pub fn sequences<'a>(pieces: &[&'a [u8]]) -> Vec<Vec<&'a [u8]>> {
    let mut pieces: Vec<_> = pieces.iter().copied().filter(|piece| piece.len() <= MAX_PIECE).collect();
    let mut sequences = vec![pieces.clone()];
    // A resolver asks for each name twice, once for each kind of address.
    pieces.dedup();
    sequences.push(without_framing(&pieces));
    let mut columns = vec![Vec::new(); MAX_FIELDS];
    for piece in &pieces {
        for (column, field) in columns.iter_mut().zip(FIELD.find_iter(piece)) {
            column.push(field.as_bytes());
        }
    }
    sequences.extend(columns);
    sequences.retain(|sequence| sequence.iter().any(|piece| *piece != sequence[0]));
    sequences.dedup();
    sequences
}

/// Framing ends at punctuation: the pieces of a value in hex can all start with the same digit.
fn without_framing<'a>(pieces: &[&'a [u8]]) -> Vec<&'a [u8]> {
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
    pieces.iter().map(|piece| piece.get(head.len()..piece.len() - tail.len()).unwrap_or_default()).collect()
}
