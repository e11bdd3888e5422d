//! How a layer of data came about, which says where it is worth decoding.

use std::ops::Range;

use super::excerpt::Excerpt;

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// It was given or decompressed. Each span arrived by itself, and may be a compressed stream.
    Bytes(&'a [Range<usize>]),
    /// It is what some symbols spell, and likely noise. The spans may be compressed streams.
    Symbols(&'a [Range<usize>]),
    /// Escapes were undone. What was merely copied has been decoded already.
    Unescaped(&'a Excerpt),
}
