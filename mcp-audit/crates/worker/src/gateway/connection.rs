//! Tells from a connection's first bytes what it speaks, one layer at a time.

use std::sync::LazyLock;

use futures_util::future::BoxFuture;
use regex::bytes::Regex;
use tokio::time::{Instant, timeout_at};

use super::limits::{self, Limit};
use super::link::{Link, hang_up};
use super::stream::{Stream, read, replay};
use super::{http, live, raw, tls};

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
            raw::Opening::Closed => return hang_up(&link, stream).await,
        };
        let (protocol, first) = sniff(&link, &mut stream, first).await;
        match protocol {
            Protocol::Tls => {
                if let Some((link, stream)) = tls::accept(&link, replay(first, stream)).await {
                    serve(link, stream).await;
                }
            }
            Protocol::Http1 => http::serve_1(link, replay(first, stream), serve).await,
            Protocol::Http2 => http::serve_2(link, replay(first, stream), serve).await,
            Protocol::Other => raw::serve(link, first, stream).await,
        }
    })
}

/// Reads on until the bytes so far tell the protocol.
async fn sniff(link: &Link, stream: &mut Stream, mut first: Vec<u8>) -> (Protocol, Vec<u8>) {
    let _in_flight = link.journal().begin_work();
    let deadline = Instant::now() + limits::UNFINISHED_WAIT;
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
