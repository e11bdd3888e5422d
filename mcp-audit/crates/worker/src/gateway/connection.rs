//! Tells from a connection's first bytes what it speaks, one layer at a time.

use std::io::Cursor;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use mcp_audit_model::evidence::Peer;
use regex::bytes::Regex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};

use super::journal::Journal;
use super::limits::{self, Limit};
use super::{Shared, http, live, raw, tls};

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(super) type Stream = Box<dyn Duplex>;

/// One layer of one connection.
#[derive(Clone)]
pub(super) struct Link {
    pub shared: Arc<Shared>,
    pub peer: Peer,
    /// The TLS session that this layer runs in.
    pub session: Option<tls::Session>,
    /// How many sessions and tunnels lie beneath.
    pub depth: u8,
    /// Whether the client left without reading all that we sent.
    pub was_reset: Arc<AtomicBool>,
}

impl Link {
    pub(super) fn new(shared: Arc<Shared>, peer: Peer) -> Self {
        Self { shared, peer, session: None, depth: 0, was_reset: Arc::default() }
    }

    pub(super) fn journal(&self) -> &Arc<Journal> {
        &self.shared.journal
    }

    pub(super) fn data(&self, bytes: &[u8]) {
        self.journal().data(&self.peer, bytes);
    }

    /// The layer inside this one.
    pub(super) fn within(&self, session: Option<tls::Session>) -> Self {
        Self { session, depth: self.depth + 1, ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Tls,
    Http1,
    Http2,
    Other,
}

/// Serves a layer to its end. Boxed, because layers nest.
pub(super) fn serve(link: Link, mut stream: Stream) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        if link.depth > limits::LAYERS {
            return link.journal().limit(Limit::Layers);
        }
        let first = match raw::open(&link, &mut stream).await {
            raw::Opening::Client(first) => first,
            raw::Opening::Dialect(dialect) => return raw::converse(link, stream, dialect).await,
            raw::Opening::Host(upstream) => {
                return live::pipe(&link, stream, upstream, |bytes| live::record_raw(&link, bytes)).await;
            }
            raw::Opening::Closed => return raw::hang_up(&link, stream).await,
        };
        let (protocol, first) = sniff(&link, &mut stream, first).await;
        match protocol {
            Protocol::Tls => {
                if let Some((link, stream)) = tls::accept(&link, replay(first, stream)).await {
                    serve(link, stream).await;
                }
            }
            Protocol::Http1 => http::serve_1(link, replay(first, stream)).await,
            Protocol::Http2 => http::serve_2(link, replay(first, stream)).await,
            Protocol::Other => raw::serve(link, first, stream).await,
        }
    })
}

/// Reads on until the bytes so far tell the protocol.
async fn sniff(link: &Link, stream: &mut Stream, mut first: Vec<u8>) -> (Protocol, Vec<u8>) {
    let _in_flight = link.journal().begin_work();
    let deadline = Instant::now() + limits::PATIENCE;
    loop {
        if let Some(protocol) = recognise(&first) {
            return (protocol, first);
        }
        match timeout_at(deadline, read(stream)).await {
            Ok(Some(more)) => first.extend(more),
            _ => return (Protocol::Other, first),
        }
    }
}

/// `None` while the bytes could still become a TLS record or a request line.
fn recognise(first: &[u8]) -> Option<Protocol> {
    static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^(?:[A-Z-]{3,20} (?:/|https?://)|[A-Za-z-]{1,20} \S+ HTTP/1\.)")
            .expect("a valid pattern")
    });
    let word = first.strip_suffix(b" ").unwrap_or(first);
    match first {
        [0x16, 0x03, ..] => Some(Protocol::Tls),
        [0x16] => None,
        _ if first.starts_with(b"PRI * HTTP/2") => Some(Protocol::Http2),
        _ if REQUEST.is_match(first) => Some(Protocol::Http1),
        _ if word.len() <= "OPTIONS".len() && word.iter().all(u8::is_ascii_uppercase) => None,
        _ => Some(Protocol::Other),
    }
}

/// The next bytes, or `None` at the end. Nothing is lost if the wait is given up.
pub(super) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(limits::READ);
    stream.read_buf(&mut bytes).await.ok().filter(|&length| length > 0).map(|_| bytes)
}

/// Sends what it can. Whether the other side is still there shows on the next read.
pub(super) async fn send(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) {
    if stream.write_all(bytes).await.is_ok() {
        let _ = stream.flush().await;
    }
}

/// The stream as it was before `first` was read from it.
pub(super) fn replay(first: Vec<u8>, stream: Stream) -> Stream {
    let (reader, writer) = tokio::io::split(stream);
    Box::new(tokio::io::join(Cursor::new(first).chain(reader), writer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_bytes_tell_the_protocol() {
        let cases: [(&[u8], _); 10] = [
            (b"\x16\x03\x01", Some(Protocol::Tls)),
            (b"\x16", None),
            (b"PO", None),
            (b"GET /a", Some(Protocol::Http1)),
            (b"CONNECT a.test:443 HTTP/1.1\r\n", Some(Protocol::Http1)),
            (b"OPTIONS * HTTP/1.1\r\n", Some(Protocol::Http1)),
            (b"PRI * HTTP/2.0\r\n", Some(Protocol::Http2)),
            (b"EHLO a.test\r\n", Some(Protocol::Other)),
            (b"GET key\r\n", Some(Protocol::Other)),
            (b"\0\xff", Some(Protocol::Other)),
        ];
        for (first, protocol) in cases {
            assert_eq!(recognise(first), protocol, "{}", first.escape_ascii());
        }
    }
}
