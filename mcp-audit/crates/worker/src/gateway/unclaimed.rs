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
    is_released: bool,
    /// The stream, once the parser has dropped it.
    abandoned: Option<Stream>,
}

impl Unclaimed {
    /// The stream to give to the parser, and its ledger.
    pub(super) fn watch(link: &Link, stream: Stream) -> (Stream, Self) {
        let (link, bytes) = (link.clone(), BytesMut::new());
        let ledger = Ledger { link, bytes, recorded: 0, due: None, is_released: false, abandoned: None };
        let unclaimed = Self(Arc::new(Mutex::new(ledger)));
        let timer = Box::pin(sleep_until(Instant::now()));
        (Box::new(Tapped { stream, unclaimed: unclaimed.clone(), timer }), unclaimed)
    }

    pub(super) fn claim(&self, length: usize) {
        lock(&self.0).claim(length);
    }

    /// Claims an HTTP/1 head: up to the first empty line after a line that is not.
    pub(super) fn claim_head(&self) {
        let mut ledger = lock(&self.0);
        let (mut length, mut has_begun) = (0, false);
        for line in ledger.bytes.split_inclusive(|&byte| byte == b'\n') {
            length += line.len();
            let is_empty = matches!(line, b"\n" | b"\r\n");
            if is_empty && has_begun {
                break;
            }
            has_begun |= !is_empty;
        }
        ledger.claim(length);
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
