//! Watches the bytes that pass between a client and a library, which reports only those that it has a use for.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::runtime::Handle;

use super::limits;
use super::link::Link;
use super::stream::{Stream, read};

/// Is shown all that the client sends, also after the library has lost interest, and is then dropped.
pub(super) trait Tap: Send + Unpin + 'static {
    fn received(&mut self, _bytes: &[u8]) {}

    fn sent(&mut self, _bytes: &[u8]) {}

    fn failed(&mut self, _error: &io::Error) {}

    /// Whether the library should have another turn before it learns that the client has gone.
    fn delays_end(&mut self) -> bool {
        false
    }
}

/// The stream to give to the library.
pub(super) fn attach(link: &Link, stream: Stream, tap: impl Tap) -> Stream {
    Box::new(Tapped { link: link.clone(), stream, tap: Some(Box::new(tap)), end: None, has_ended: false })
}

struct Tapped {
    link: Link,
    stream: Stream,
    /// Taken only when this is dropped.
    tap: Option<Box<dyn Tap>>,
    /// How the stream ended, while the tap delays the news.
    end: Option<io::Result<()>>,
    has_ended: bool,
}

impl Drop for Tapped {
    fn drop(&mut self) {
        let is_over =
            self.has_ended || self.link.shared.stop.is_cancelled() || Handle::try_current().is_err();
        let Some(mut tap) = self.tap.take().filter(|_| !is_over) else { return };
        let mut stream = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
        let in_flight = self.link.journal().begin_work();
        self.link.shared.spawn(async move {
            drop(in_flight);
            let _ = tokio::time::timeout(limits::UNFINISHED_WAIT, stream.shutdown()).await;
            while let Some(bytes) = read(&mut stream).await {
                tap.received(&bytes);
            }
        });
    }
}

impl AsyncRead for Tapped {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { stream, tap, end, has_ended, .. } = self.get_mut();
        let tap = tap.as_mut().expect("a stream has its tap until it is dropped");
        let before = buffer.filled().len();
        let outcome = match end.take() {
            Some(outcome) => outcome,
            None => ready!(Pin::new(stream).poll_read(cx, buffer)).inspect_err(|error| {
                if !*has_ended {
                    tap.failed(error)
                }
            }),
        };
        tap.received(&buffer.filled()[before..]);
        if buffer.filled().len() == before && buffer.remaining() > 0 {
            *has_ended = true;
            if tap.delays_end() {
                *end = Some(outcome);
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for Tapped {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let length = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes))?;
        self.tap.iter_mut().for_each(|tap| tap.sent(&bytes[..length]));
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
