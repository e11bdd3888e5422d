//! Searches, masks and redacts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::decode::{Contents, Search};
use super::index::{Index, Match};
use super::pieces::{self, Part};
use super::{Canary, Encoding};

/// A search may always decode this many bytes for each byte of its input, and [`ALLOWANCE`] more.
const EXPANSION: usize = 32;
const ALLOWANCE: usize = 256 << 10;
/// What all of a scanner's searches may decode beyond that, so that a thousand bombs cost no more than a few.
const RESERVE: usize = 256 << 20;
/// How much of the reserve one search may take.
const SHARE: usize = 64 << 20;
/// Stands for data that a limit kept from being read, where a real secret could be in it.
const UNREAD: &str = "{unread}";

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
    reserve: AtomicUsize,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(canaries: &'a [Canary], index: &'a Index) -> Self {
        Self { canaries, index, reserve: AtomicUsize::new(RESERVE) }
    }

    pub fn scan(&self, data: &[u8]) -> Scan<'a> {
        self.summarise([self.search(data.len(), |search| search.run(data, &[]))])
    }

    /// Also finds a value that is split across the pieces: writes, requests, DNS names or their labels.
    pub fn scan_pieces(&self, pieces: &[&[u8]]) -> Scan<'a> {
        self.summarise(self.search_pieces(pieces).into_iter().map(|(_, contents)| contents))
    }

    /// Replaces every canary and real secret, plain or encoded, with its placeholder.
    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.replace(text.as_bytes(), |_| true)).into_owned()
    }

    /// Replaces real secrets alone.
    pub fn redact(&self, data: &[u8]) -> Vec<u8> {
        if self.has_secrets() { self.replace(data, Canary::is_real) } else { data.to_vec() }
    }

    /// Replaces each share of a real secret that [`Self::scan_pieces`] finds, in whichever piece holds it.
    pub fn redact_pieces(&self, pieces: &[&[u8]]) -> Vec<Vec<u8>> {
        // By content, since a repeated piece is searched once.
        let mut spans = BTreeMap::<&[u8], Vec<_>>::new();
        for (parts, contents) in if self.has_secrets() { self.search_pieces(pieces) } else { Vec::new() } {
            let ends = pieces::ends(&parts);
            for (span, placeholder) in self.hidden(contents, Canary::is_real) {
                for part in pieces::holding(&parts, &ends, &span) {
                    spans.entry(part.piece).or_default().push((part.span, placeholder.clone()));
                }
            }
        }
        pieces.iter().map(|piece| splice(piece, spans.get(piece).cloned().unwrap_or_default())).collect()
    }

    fn has_secrets(&self) -> bool {
        self.canaries.iter().any(Canary::is_real)
    }

    fn search(&self, length: usize, run: impl FnOnce(&mut Search) -> Contents) -> Contents {
        let share = SHARE.min(self.reserve.load(Ordering::Relaxed));
        let mut search = Search::new(self.index, length * EXPANSION + ALLOWANCE + share);
        let contents = run(&mut search);
        let taken = share.saturating_sub(search.budget);
        self.reserve.update(Ordering::Relaxed, Ordering::Relaxed, |reserve| reserve.saturating_sub(taken));
        contents
    }

    /// What each way of joining the pieces holds, by spans of the parts' concatenation.
    fn search_pieces<'p>(&self, pieces: &[&'p [u8]]) -> Vec<(Vec<Part<'p>>, Contents)> {
        let whole: Vec<_> = pieces.iter().copied().map(Part::whole).collect();
        let mut all = vec![(whole.clone(), self.search_joined(&whole))];
        for parts in pieces::sequences(pieces) {
            if parts != whole {
                all.push((parts.clone(), self.search_joined(&parts)));
            }
            let chunks: Vec<_> = parts.iter().map(Part::bytes).collect();
            let length = chunks.iter().map(|chunk| chunk.len()).sum();
            all.push((parts, self.search(length, |search| search.run_on_chunks(&chunks))));
        }
        all
    }

    fn search_joined(&self, parts: &[Part]) -> Contents {
        let (mut data, mut units) = (Vec::new(), Vec::new());
        for bytes in parts.iter().map(Part::bytes) {
            if str::from_utf8(bytes).is_err() {
                units.push(data.len()..data.len() + bytes.len());
            }
            data.extend_from_slice(bytes);
        }
        self.search(data.len(), |search| search.run(&data, &units))
    }

    fn summarise(&self, all: impl IntoIterator<Item = Contents>) -> Scan<'a> {
        let mut limited = false;
        let mut ways = BTreeMap::<usize, Vec<Vec<Encoding>>>::new();
        for contents in all {
            limited |= !contents.unread.is_empty();
            for Match { canary, encodings, .. } in contents.matches.into_iter().filter(|one| one.telling) {
                ways.entry(canary).or_default().push(encodings);
            }
        }
        // A compressor copies random text as it is in some runs and not in others, so the way through it
        // is the one that every run shares. Otherwise the simplest way is named.
        let rank = |way: &Vec<Encoding>| {
            (Reverse(way.iter().filter(|encoding| encoding.is_compression()).count()), way.len(), way.clone())
        };
        let hit = |(canary, ways): (usize, Vec<_>)| {
            Some(Hit { canary: &self.canaries[canary], encodings: ways.into_iter().min_by_key(rank)? })
        };
        Scan { hits: ways.into_iter().filter_map(hit).collect(), limited }
    }

    fn replace(&self, data: &[u8], is_hidden: fn(&Canary) -> bool) -> Vec<u8> {
        splice(data, self.hidden(self.search(data.len(), |search| search.run(data, &[])), is_hidden))
    }

    /// The spans to replace, each with its placeholder.
    fn hidden(&self, contents: Contents, is_hidden: fn(&Canary) -> bool) -> Vec<(Range<usize>, String)> {
        let matches = contents.matches.into_iter().map(|one| (one.span, &self.canaries[one.canary]));
        let matches = matches.filter(|(_, canary)| is_hidden(canary));
        let unread = contents.unread.into_iter().filter(|_| self.has_secrets());
        let unread = unread.map(|span| (span, UNREAD.into()));
        matches.map(|(span, canary)| (span, canary.placeholder())).chain(unread).collect()
    }
}

fn splice(data: &[u8], spans: Vec<(Range<usize>, String)>) -> Vec<u8> {
    let (mut out, mut done) = (Vec::with_capacity(data.len()), 0);
    for (span, placeholders) in merge(spans) {
        out.extend_from_slice(&data[done..span.start]);
        out.extend(placeholders.into_iter().flat_map(String::into_bytes));
        done = span.end;
    }
    out.extend_from_slice(&data[done..]);
    out
}

/// Joins the spans that overlap, in order.
fn merge(mut spans: Vec<(Range<usize>, String)>) -> Vec<(Range<usize>, BTreeSet<String>)> {
    spans.sort_by_key(|(span, _)| span.start);
    let mut merged: Vec<(Range<usize>, BTreeSet<String>)> = Vec::new();
    for (span, placeholder) in spans {
        match merged.last_mut() {
            Some((last, placeholders)) if span.start < last.end => {
                last.end = last.end.max(span.end);
                placeholders.insert(placeholder);
            }
            _ => merged.push((span, [placeholder].into())),
        }
    }
    merged
}
