//! What a canary can be wrapped in.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Hex,
    Base32,
    /// Either alphabet: whether they differ depends on the value.
    Base64,
    Url,
    Json,
    Gzip,
    /// Bare, with zlib's header, or in a zip archive.
    Deflate,
    Zstd,
    Brotli,
}

impl Encoding {
    pub fn is_compression(self) -> bool {
        matches!(self, Self::Gzip | Self::Deflate | Self::Zstd | Self::Brotli)
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}
