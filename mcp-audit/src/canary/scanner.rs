//! Searches, masks and redacts.

use std::fmt;

use super::Canary;
use super::index::Index;

/// Something that a canary can be wrapped in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Hex,
    Base32,
    /// Either alphabet: which one was used often depends on the value.
    Base64,
    Url,
    Json,
    Gzip,
    /// With or without zlib's header.
    Deflate,
    Zstd,
    Brotli,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit<'a> {
    pub canary: &'a Canary,
    /// Outermost first.
    pub encodings: Vec<Encoding>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scan<'a> {
    /// One for each canary found.
    pub hits: Vec<Hit<'a>>,
    /// Whether a limit left some of the data unread.
    pub limited: bool,
}

#[derive(Debug)]
pub struct Scanner<'a> {
    canaries: &'a [Canary],
    index: &'a Index,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(canaries: &'a [Canary], index: &'a Index) -> Self {
        Self { canaries, index }
    }

    pub fn scan(&self, data: &[u8]) -> Scan<'a> {
        let owners: std::collections::BTreeSet<_> =
            self.index.find(data).into_iter().map(|found| found.0).collect();
        let hit = |owner: usize| Hit { canary: &self.canaries[owner], encodings: Vec::new() };
        Scan { hits: owners.into_iter().map(hit).collect(), limited: false }
    }

    pub fn scan_pieces(&self, pieces: &[&[u8]]) -> Scan<'a> {
        self.scan(&pieces.concat())
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.replace(text.as_bytes(), |_| true)).into_owned()
    }

    pub fn redact(&self, data: &[u8]) -> Vec<u8> {
        self.replace(data, Canary::is_real)
    }

    fn replace(&self, data: &[u8], wanted: fn(&Canary) -> bool) -> Vec<u8> {
        let mut out = data.to_vec();
        for (owner, range) in self.index.find(data).into_iter().rev() {
            if wanted(&self.canaries[owner]) {
                out.splice(range, self.canaries[owner].placeholder().into_bytes());
            }
        }
        out
    }
}
