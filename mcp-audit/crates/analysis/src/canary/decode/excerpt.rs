//! Bytes derived from other bytes, with the way back.

use std::ops::Range;

/// An excerpt stops growing at this many pieces.
const MAX_PIECES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Excerpt {
    pub data: Vec<u8>,
    pieces: Vec<Segment>,
}

struct Segment {
    here: Range<usize>,
    source: Range<usize>,
}

impl Segment {
    fn is_copy(&self) -> bool {
        self.here.len() == self.source.len()
    }
}

impl Excerpt {
    /// Appends `bytes`, which stand for `source`.
    pub(super) fn push(&mut self, bytes: &[u8], source: Range<usize>) {
        let start = self.data.len();
        self.data.extend_from_slice(bytes);
        self.pieces.push(Segment { here: start..self.data.len(), source });
    }

    pub(super) fn is_full(&self) -> bool {
        self.pieces.len() >= MAX_PIECES
    }

    /// Where the source was left unread because the excerpt was full, if it was.
    pub(super) fn cut_at(&self) -> Option<usize> {
        self.pieces.last().filter(|_| self.is_full()).map(|piece| piece.source.end)
    }

    /// The source of `span`: to the byte in pieces that were copied, and the whole of any other.
    pub(super) fn source(&self, span: &Range<usize>) -> Range<usize> {
        let (first, last) = self.ends(span);
        let at = |piece: &Segment, here: usize| {
            piece.source.start + here.clamp(piece.here.start, piece.here.end) - piece.here.start
        };
        let start = if first.is_copy() { at(first, span.start) } else { first.source.start };
        start..if last.is_copy() { at(last, span.end) } else { last.source.end }
    }

    /// The whole source of every piece that `span` touches.
    pub(super) fn whole_source(&self, span: &Range<usize>) -> Range<usize> {
        let (first, last) = self.ends(span);
        first.source.start..last.source.end
    }

    /// Whether `span` and the bytes beside it are anything but a part of one copied piece.
    pub(super) fn is_altered(&self, span: &Range<usize>) -> bool {
        let (first, last) = self.ends(&(span.start.saturating_sub(1)..span.end + 1));
        first.here != last.here || !first.is_copy()
    }

    /// The first and last pieces that `span` touches, or the nearest one. There is one if there is data.
    fn ends(&self, span: &Range<usize>) -> (&Segment, &Segment) {
        let last = self.pieces.partition_point(|piece| piece.here.start < span.end).saturating_sub(1);
        let first = self.pieces.partition_point(|piece| piece.here.end <= span.start);
        (&self.pieces[first.min(last)], &self.pieces[last])
    }
}
