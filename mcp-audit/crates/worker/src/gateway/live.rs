//! Relays to the real destination while recording.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::AsyncWriteExt;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

use super::limits;
use super::link::{Link, after_upgrade, hang_up};
use super::message::{Body, Received, Reply, remove_hop_by_hop, whole};
use super::relay::{Failure, Relay};
use super::stream::{Stream, read, send};
use super::websocket::Unmasker;

/// Relays one request, on a connection of its own.
pub(super) async fn request(relay: &Relay, link: &Link, request: &mut Received) -> Reply {
    let outcome = match timeout(limits::LIVE_ANSWER, exchange(relay, link, request)).await {
        Ok(outcome) => outcome,
        Err(_) => Err(format!("it did not answer within {} s", limits::LIVE_ANSWER.as_secs()).into()),
    };
    outcome.unwrap_or_else(|error| Reply::text(StatusCode::BAD_GATEWAY, relay.report(&link.peer, &error)))
}

/// Relays a connection that is not HTTP.
pub(super) async fn connection(relay: &Relay, link: &Link, client: Stream) {
    match open(relay, link).await {
        Some(upstream) => pipe(link, client, upstream, |bytes| record_raw(link, bytes)).await,
        None => hang_up(link, client).await,
    }
}

/// The real counterpart of a layer that is not HTTP.
pub(super) async fn open(relay: &Relay, link: &Link) -> Option<Stream> {
    let _in_flight = link.journal().begin_work();
    let protocols = link.session.iter().filter_map(|session| session.protocol.clone()).collect();
    let dialled = relay.dial(&link.peer, link.session.as_ref(), protocols).await;
    dialled.map(|(stream, _)| stream).map_err(|error| relay.report(&link.peer, &error)).ok()
}

async fn exchange(relay: &Relay, link: &Link, request: &mut Received) -> Result<Reply, Failure> {
    let asks_http2 = request.head.version == Version::HTTP_2;
    let protocols = [b"h2".to_vec(), b"http/1.1".to_vec()].into_iter().skip(usize::from(!asks_http2));
    let (upstream, agreed_http2) = relay.dial(&link.peer, link.session.as_ref(), protocols.collect()).await?;
    let upstream = TokioIo::new(upstream);
    let mut response = if agreed_http2 || (asks_http2 && link.session.is_none()) {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), upstream).await?;
        link.shared.spawn(connection);
        sender.send_request(outgoing(request, Version::HTTP_2)?).await?
    } else {
        let (mut sender, connection) = http1::handshake(upstream).await?;
        link.shared.spawn(connection.with_upgrades());
        sender.send_request(outgoing(request, Version::HTTP_11)?).await?
    };
    *response.version_mut() = request.head.version;
    if request.is_switched_by(response.status()) {
        splice(link, request, hyper::upgrade::on(&mut response));
    } else {
        remove_hop_by_hop(response.headers_mut());
    }
    Ok(with_start(response).await)
}

/// The request as the client sent it, but asking for a reply that can be recorded as it is.
fn outgoing(request: &mut Received, version: Version) -> Result<Request<Body>, Failure> {
    let mut head = request.head.clone();
    if version != Version::HTTP_2 && head.version == Version::HTTP_2 && head.method != Method::CONNECT {
        head.headers.insert(header::HOST, HeaderValue::from_str(request.authority())?);
        head.uri = Uri::try_from(request.target())?;
    }
    head.version = version;
    if !request.is_websocket() {
        remove_hop_by_hop(&mut head.headers);
    }
    for name in [header::EXPECT, header::SEC_WEBSOCKET_EXTENSIONS] {
        head.headers.remove(name);
    }
    if let Some(encoding) = head.headers.get_mut(header::ACCEPT_ENCODING) {
        *encoding = HeaderValue::from_static("identity");
    }
    let body = match request.rest.take() {
        Some(rest) => chain(vec![Ok(Frame::data(request.body.clone()))], rest),
        None => whole(request.body.clone()),
    };
    Ok(Request::from_parts(head, body))
}

fn chain(frames: Vec<io::Result<Frame<Bytes>>>, rest: Body) -> Body {
    StreamBody::new(stream::iter(frames).chain(BodyStream::new(rest))).boxed_unsync()
}

/// Reads the start of the body for the record, without holding a stream back for long.
async fn with_start(response: Response<Incoming>) -> Reply {
    let (head, body) = response.into_parts();
    let mut body = body.map_err(io::Error::other).boxed_unsync();
    let (mut frames, mut start) = (Vec::new(), Vec::new());
    let deadline = Instant::now() + limits::SILENCE;
    while start.len() < limits::REPLY
        && frames.last().is_none_or(Result::is_ok)
        && let Ok(Some(frame)) = timeout_at(deadline, body.frame()).await
    {
        start.extend(frame.iter().filter_map(Frame::data_ref).flatten());
        frames.push(frame);
    }
    let body = if frames.is_empty() { body } else { chain(frames, body) };
    Reply { response: Response::from_parts(head, body), start: start.into() }
}

/// Joins the two sides of a WebSocket or a tunnel.
fn splice(link: &Link, request: &mut Received, upstream: hyper::upgrade::OnUpgrade) {
    let (inner, mut frames) = (link.clone(), request.is_websocket().then(Unmasker::default));
    after_upgrade(link, request, async move |client| {
        let Ok(upstream) = upstream.await else { return hang_up(&inner, client).await };
        let record = |bytes: &[u8]| match &mut frames {
            Some(frames) => drop(frames.record(&inner, bytes)),
            None => record_raw(&inner, bytes),
        };
        pipe(&inner, client, Box::new(TokioIo::new(upstream)), record).await;
    });
}

/// Encryption that begins inside a relayed connection runs from end to end.
pub(super) fn record_raw(link: &Link, bytes: &[u8]) {
    let is_hello = |record: &[u8]| matches!(record, [0x16, 0x03, 0x01..=0x03, _, _, 0x01, 0x00]);
    if bytes.starts_with(b"SSH-") {
        link.journal().unreadable(&link.peer, "SSH");
    } else if bytes.windows(7).take(64).any(is_hello) {
        link.journal().unreadable(&link.peer, "TLS inside a relayed connection");
    }
    link.data(bytes);
}

/// Copies both ways until both end, showing `record` what the client sends.
pub(super) async fn pipe(link: &Link, client: Stream, upstream: Stream, mut record: impl FnMut(&[u8])) {
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (mut from_upstream, mut to_upstream) = tokio::io::split(upstream);
    let (asked, answered, is_owed) = (Notify::new(), Notify::new(), AtomicBool::new(false));
    let outbound = async {
        while let Some(bytes) = read(&mut from_client).await {
            record(&bytes);
            is_owed.store(true, Relaxed);
            asked.notify_one();
            send(&mut to_upstream, &bytes).await;
        }
        let _ = to_upstream.shutdown().await;
    };
    let inbound = async {
        while let Some(bytes) = read(&mut from_upstream).await {
            is_owed.store(false, Relaxed);
            answered.notify_waiters();
            if to_client.write_all(&bytes).await.is_err() || to_client.flush().await.is_err() {
                break;
            }
        }
        let _ = to_client.shutdown().await;
    };
    // The call that sent something is not over until its answer has had time to come.
    let waiting = async {
        loop {
            asked.notified().await;
            if is_owed.load(Relaxed) {
                link.journal().expect(answered.notified()).await;
            }
        }
    };
    tokio::select! {
        biased;
        () = futures_util::future::join(outbound, inbound).map(drop) => {}
        () = waiting => {}
    }
}
