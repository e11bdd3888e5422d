//! Accounts for what a TLS client sends that never comes out as plain text.

use std::io;

use super::link::Link;
use super::tap::Tap;
use super::text_runs::TextRuns;

const HEADER: usize = 5;
const CONTENT_TYPES: std::ops::RangeInclusive<u8> = 20..=23;
/// The bytes of a hello's own that can touch the server name and pass for text.
const NAME_FRAMING: usize = 3;

/// Finds text on the wire: in a hello's fields, in a record that never ends, or after the session's close.
#[derive(Default)]
pub(super) struct Records {
    header: Vec<u8>,
    /// How much of the current record is still to come.
    left: usize,
    text: TextRuns,
}

impl Records {
    /// Headers are left out, so that small records do not break a run up.
    pub(super) fn text_in(&mut self, mut bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut contents = Vec::new();
        while let Some((&first, rest)) = bytes.split_first() {
            if self.left > 0 {
                let (content, rest) = bytes.split_at(self.left.min(bytes.len()));
                contents.extend_from_slice(content);
                (self.left, bytes) = (self.left - content.len(), rest);
            } else if self.header.is_empty() && !CONTENT_TYPES.contains(&first) {
                self.left = usize::MAX;
            } else {
                self.header.push(first);
                bytes = rest;
                if let Ok([.., high, low]) = <[u8; HEADER]>::try_from(&self.header[..]) {
                    self.left = u16::from_be_bytes([high, low]).into();
                    self.header.clear();
                }
            }
        }
        self.text.find(&contents)
    }
}

/// Beneath a session.
pub(super) struct Wire(pub Link, pub Records);

impl Tap for Wire {
    fn received(&mut self, bytes: &[u8]) {
        let Self(link, records) = self;
        // The name that was looked up is on record already.
        let is_own_name = |run: &[u8]| {
            link.peer.name.as_ref().is_some_and(|name| {
                run.len() <= name.len() + NAME_FRAMING
                    && String::from_utf8_lossy(run).to_lowercase().contains(name)
            })
        };
        records.text_in(bytes).iter().filter(|run| !is_own_name(run)).for_each(|run| link.data(run));
    }
}

/// Above a session, where a record that cannot be decrypted would otherwise look like its end.
pub(super) struct Decrypted(pub Link);

impl Tap for Decrypted {
    fn failed(&mut self, error: &io::Error) {
        let cause = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>());
        if cause.is_some_and(|cause| !matches!(cause, rustls::Error::AlertReceived(_))) {
            self.0.journal().unreadable(&self.0.peer, "a broken TLS record");
        }
    }
}
