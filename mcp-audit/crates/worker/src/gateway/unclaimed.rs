//! Keeps what a parser has read until the parser accounts for it.
//!
//! A head that never ends, a malformed request and bytes after a body would otherwise vanish inside a library.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::{Buf, BytesMut};
use mcp_audit_model::sync::lock;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep_until};

use super::journal::InFlight;
use super::limits;
use super::link::Link;
use super::stream::Stream;

/// The bytes read and not yet claimed. Those that nobody claims in time are recorded as data.
#[derive(Clone)]
pub(super) struct Unclaimed(Arc<Mutex<Ledger>>);

struct Ledger {
    link: Link,
    bytes: BytesMut,
    /// How many of `bytes` are recorded already.
    recorded: usize,
    /// When the others will be.
    due: Option<(Instant, InFlight)>,
    /// How much of the current chunk's data is still to be claimed.
    chunk_left: usize,
    is_released: bool,
    /// The stream, once the parser has dropped it.
    abandoned: Option<Stream>,
}

impl Unclaimed {
    /// The stream to give to the parser, and its ledger.
    pub(super) fn watch(link: &Link, stream: Stream) -> (Stream, Self) {
        let (link, bytes) = (link.clone(), BytesMut::new());
        let ledger = Ledger {
            link,
            bytes,
            recorded: 0,
            due: None,
            chunk_left: 0,
            is_released: false,
            abandoned: None,
        };
        let unclaimed = Self(Arc::new(Mutex::new(ledger)));
        let timer = Box::pin(sleep_until(Instant::now()));
        (Box::new(Tapped { stream, unclaimed: unclaimed.clone(), timer }), unclaimed)
    }

    pub(super) fn claim(&self, length: usize) {
        lock(&self.0).claim(length);
    }

    /// Claims an HTTP/1 head, apart from a fragment in its target, which the parser drops.
    pub(super) fn claim_head(&self) {
        let mut ledger = lock(&self.0);
        let line = ledger.first_line().0;
        let target = line.split(|&byte| byte == b' ').nth(1).unwrap_or_default();
        ledger.link.data(target.splitn(2, |&byte| byte == b'#').nth(1).unwrap_or_default());
        ledger.claim_lines();
    }

    /// Claims some of a chunk's data, and the size line before it if the chunk begins here.
    pub(super) fn claim_chunk(&self, length: usize) {
        let mut ledger = lock(&self.0);
        if ledger.chunk_left == 0 {
            ledger.chunk_left = ledger.chunk_size();
            let line = ledger.first_line().1;
            ledger.claim(line);
        }
        ledger.chunk_left = ledger.chunk_left.saturating_sub(length);
        ledger.claim(length);
    }

    /// Claims the empty chunk that ends a body, and the trailers after it.
    pub(super) fn claim_last_chunk(&self) {
        let mut ledger = lock(&self.0);
        ledger.chunk_left = ledger.chunk_size();
        ledger.claim_lines();
    }

    /// Releases the stream if it has outlived its parser, as it does only after an upgrade that worked.
    pub(super) fn release_if_handed_on(&self) {
        if lock(&self.0).abandoned.is_none() {
            self.release();
        }
    }

    /// Claims everything from now on: another layer takes over.
    pub(super) fn release(&self) {
        let mut ledger = lock(&self.0);
        ledger.claim(usize::MAX);
        ledger.is_released = true;
    }

    /// Records what is left, and returns the stream if the parser gave it up.
    pub(super) fn settle(&self) -> Option<Stream> {
        let mut ledger = lock(&self.0);
        ledger.record();
        ledger.abandoned.take()
    }
}

impl Ledger {
    fn add(&mut self, bytes: &[u8]) {
        if self.is_released || bytes.is_empty() {
            return;
        }
        self.bytes.extend_from_slice(bytes);
        self.due.get_or_insert_with(|| {
            (Instant::now() + limits::UNFINISHED_WAIT, self.link.journal().begin_work())
        });
        if self.bytes.len() > 4 * limits::HEAD {
            self.record();
            self.claim(usize::MAX);
        }
    }

    fn claim(&mut self, length: usize) {
        self.bytes.advance(length.min(self.bytes.len()));
        self.recorded = self.recorded.saturating_sub(length);
        if self.recorded == self.bytes.len() {
            self.due = None;
        }
    }

    /// The first line that is not empty, and where it ends.
    fn first_line(&self) -> (&[u8], usize) {
        let rest = self.bytes.trim_ascii_start();
        let line = rest.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        (line.trim_ascii_end(), self.bytes.len() - rest.len() + line.len())
    }

    /// Claims up to the first empty line after a line that is not.
    fn claim_lines(&mut self) {
        let mut length = self.first_line().1;
        for line in self.bytes[length..].split_inclusive(|&byte| byte == b'\n') {
            length += line.len();
            if matches!(line, b"\n" | b"\r\n") {
                break;
            }
        }
        self.claim(length);
    }

    /// The size in a chunk's first line. Its extensions, which the parser drops, are recorded.
    fn chunk_size(&self) -> usize {
        let line = self.first_line().0;
        let (digits, extensions) =
            line.split_at(line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
        self.link.data(extensions);
        usize::from_str_radix(&String::from_utf8_lossy(digits), 16).unwrap_or(0)
    }

    fn record(&mut self) {
        let unrecorded = &self.bytes[self.recorded..];
        // Some clients send a line break after a body.
        if !unrecorded.trim_ascii().is_empty() {
            self.link.data(unrecorded);
        }
        self.recorded = self.bytes.len();
        self.due = None;
    }
}

struct Tapped {
    stream: Stream,
    unclaimed: Unclaimed,
    timer: Pin<Box<Sleep>>,
}

impl Drop for Tapped {
    fn drop(&mut self) {
        let stream = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
        let mut ledger = lock(&self.unclaimed.0);
        if !ledger.is_released {
            ledger.abandoned = Some(stream);
        }
    }
}

impl AsyncRead for Tapped {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { stream, unclaimed, timer } = self.get_mut();
        let before = buffer.filled().len();
        let outcome = Pin::new(stream).poll_read(cx, buffer);
        let mut ledger = lock(&unclaimed.0);
        ledger.add(&buffer.filled()[before..]);
        if let (Poll::Pending, Some((due, _))) = (&outcome, &ledger.due) {
            timer.as_mut().reset(*due);
            if timer.as_mut().poll(cx).is_ready() {
                ledger.record();
            }
        }
        outcome
    }
}

impl AsyncWrite for Tapped {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
