//! Accounts for the HTTP/2 frames that become no part of a request (RFC 9113, sections 4 and 6).

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::limits;
use super::link::Link;
use super::tap::Tap;
use super::text_runs::TextRuns;

const PREFACE: usize = 24;
const HEADER: usize = 9;
/// The protocol's own default, which we never raise. A longer frame ends the connection as malformed.
const LARGEST_PAYLOAD: usize = 1 << 14;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const CONTINUATION: u8 = 9;

const END_STREAM: u8 = 1;
const PADDED: u8 = 8;

/// The error codes that blame nobody: `NO_ERROR`, `INTERNAL_ERROR` and `CANCEL`.
const BLAMELESS: [[u8; 4]; 3] = [[0, 0, 0, 0], [0, 0, 0, 2], [0, 0, 0, 8]];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame {
    kind: u8,
    flags: u8,
    stream: u32,
    payload: Vec<u8>,
}

impl Frame {
    /// The payload's content, and its padding.
    pub(super) fn parts(&self) -> (&[u8], &[u8]) {
        match self.payload.split_first() {
            Some((&padding, rest)) if self.flags & PADDED != 0 => {
                rest.split_at(rest.len().saturating_sub(padding.into()))
            }
            _ => (&self.payload, &[]),
        }
    }
}

/// Cuts one direction of a connection into frames.
#[derive(Default)]
pub(super) struct Splitter {
    /// The start of a frame.
    held: Vec<u8>,
}

impl Splitter {
    pub(super) fn split(&mut self, bytes: &[u8]) -> Vec<Frame> {
        self.held.extend_from_slice(bytes);
        let (mut rest, mut frames) = (&self.held[..], Vec::new());
        while let Some((&[a, b, c, kind, flags, stream @ ..], after)) = rest.split_first_chunk::<HEADER>()
            && let length = (u32::from_be_bytes([0, a, b, c]) as usize).min(LARGEST_PAYLOAD)
            && let Some((payload, after)) = after.split_at_checked(length)
        {
            let stream = u32::from_be_bytes(stream) & (u32::MAX >> 1);
            frames.push(Frame { kind, flags, stream, payload: payload.into() });
            rest = after;
        }
        self.held = rest.to_vec();
        frames
    }
}

/// The tap on one connection.
pub(super) struct Frames {
    link: Link,
    preface_left: usize,
    incoming: Splitter,
    outgoing: Splitter,
    text: TextRuns,
    /// The streams whose data someone is reading.
    open: HashSet<u32>,
    last_stream: u32,
    /// How many requests the client has begun, and how many of them the library has handed over.
    begun: usize,
    dispatched: Arc<AtomicUsize>,
    delays: u32,
    was_refused: bool,
}

impl Frames {
    pub(super) fn new(link: Link, dispatched: Arc<AtomicUsize>) -> Self {
        let (incoming, outgoing, text, open, last_stream, begun, delays, was_refused) = Default::default();
        let preface_left = PREFACE;
        Self {
            link,
            preface_left,
            incoming,
            outgoing,
            text,
            open,
            last_stream,
            begun,
            dispatched,
            delays,
            was_refused,
        }
    }

    fn account(&mut self, frame: &Frame) {
        if frame.kind == HEADERS && frame.stream > self.last_stream {
            (self.last_stream, self.begun) = (frame.stream, self.begun + 1);
            self.open.insert(frame.stream);
        }
        let is_read = self.open.contains(&frame.stream);
        match frame.kind {
            DATA | HEADERS => {
                let (content, padding) = frame.parts();
                if padding.iter().any(|&byte| byte != 0) {
                    self.link.data(padding);
                }
                match (is_read, frame.kind) {
                    (true, _) => {}
                    (false, DATA) => self.link.data(content),
                    (false, _) => self.refused(),
                }
            }
            CONTINUATION => {}
            _ => self.text.find(&frame.payload).iter().for_each(|run| self.link.data(run)),
        }
        if frame.kind == RST_STREAM || (matches!(frame.kind, DATA | HEADERS) && frame.flags & END_STREAM != 0)
        {
            self.open.remove(&frame.stream);
        }
    }

    /// Headers are compressed against those before them, so only the library could have read these.
    fn refused(&mut self) {
        if !std::mem::replace(&mut self.was_refused, true) {
            self.link.journal().unreadable(&self.link.peer, "a malformed or unfinished HTTP/2 request");
        }
    }

    fn is_behind(&self) -> bool {
        self.dispatched.load(Relaxed) < self.begun
    }
}

impl Tap for Frames {
    fn received(&mut self, bytes: &[u8]) {
        let (preface, rest) = bytes.split_at(self.preface_left.min(bytes.len()));
        self.preface_left -= preface.len();
        self.incoming.split(rest).iter().for_each(|frame| self.account(frame));
    }

    fn sent(&mut self, bytes: &[u8]) {
        for reset in self.outgoing.split(bytes).iter().filter(|frame| frame.kind == RST_STREAM) {
            self.open.remove(&reset.stream);
            if !BLAMELESS.iter().any(|code| reset.payload == code) {
                self.refused();
            }
        }
    }

    /// The library hands over one request a turn, and forgets the others once the client has gone.
    fn delays_end(&mut self) -> bool {
        self.delays += 1;
        self.delays == 1 || (self.is_behind() && self.delays <= limits::STREAMS)
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        let unfinished = std::mem::take(&mut self.incoming.held);
        if self.is_behind() || matches!(unfinished.get(3), Some(&(HEADERS | CONTINUATION))) {
            self.refused();
        }
        self.link.data(unfinished.get(HEADER..).unwrap_or_default());
    }
}
