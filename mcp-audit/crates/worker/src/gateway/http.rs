//! Reads and records HTTP requests, and has the policy answer them.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::http::request::Parts;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_audit_model::evidence::{self, Blob, Exchange, Time, Upstream};
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::explain;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::http2_frames::Frames;
use super::limits::{self, Limit};
use super::link::{Link, after_upgrade, hang_up};
use super::message::{Body, Received, Reply};
use super::policy::Mode;
use super::stream::Stream;
use super::unclaimed::Unclaimed;
use super::{answers, bait, live, tap, websocket};

/// Serves what a client sends through a `CONNECT` tunnel, which may be HTTP again.
pub(super) type ServeTunnel = fn(Link, Stream) -> BoxFuture<'static, ()>;

pub(super) async fn serve_1(link: Link, stream: Stream, tunnel: ServeTunnel) {
    let (stream, unclaimed) = Unclaimed::watch(&link, stream);
    let service = service_fn(|request| {
        unclaimed.claim_head();
        dispatch(&link, request, Some(unclaimed.clone()), tunnel)
    });
    let mut server = http1::Builder::new();
    server.half_close(true).max_buf_size(limits::HEAD).max_headers(limits::HEADERS);
    // Whatever went wrong, the bytes behind it are in `unclaimed` or still to be read.
    let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    unclaimed.release_if_handed_on();
    // The last request's task may have bytes left to claim.
    tokio::task::yield_now().await;
    if let Some(stream) = unclaimed.settle() {
        hang_up(&link, stream).await;
    }
}

pub(super) async fn serve_2(link: Link, stream: Stream, tunnel: ServeTunnel) {
    let dispatched = Arc::new(AtomicUsize::new(0));
    let stream = tap::attach(&link, stream, Frames::new(link.clone(), dispatched.clone()));
    let service = service_fn(|request| {
        dispatched.fetch_add(1, Relaxed);
        dispatch(&link, request, None, tunnel)
    });
    let mut server = http2::Builder::new(TokioExecutor::new());
    server.max_concurrent_streams(limits::STREAMS).max_header_list_size(limits::HEAD as u32);
    if let Err(error) = server.serve_connection(TokioIo::new(stream), service).await
        && explain(&error).contains("connection error detected")
    {
        link.journal().unreadable(&link.peer, "malformed HTTP/2");
    }
}

/// Handles the request in a task of its own, so that it is recorded even if the client does not wait.
fn dispatch(
    link: &Link,
    request: Request<Incoming>,
    unclaimed: Option<Unclaimed>,
    tunnel: ServeTunnel,
) -> impl Future<Output = Result<Response<Body>, Infallible>> + use<> {
    let (sender, response) = oneshot::channel();
    let (task, in_flight) =
        (handle(link.clone(), Time::now(), request, unclaimed, tunnel), link.journal().begin_work());
    link.shared.spawn(async move {
        let _ = sender.send(task.await);
        drop(in_flight);
    });
    async { Ok(response.await.unwrap_or_else(|_| Reply::empty(StatusCode::BAD_GATEWAY).response)) }
}

async fn handle(
    link: Link,
    time: Time,
    request: Request<Incoming>,
    unclaimed: Option<Unclaimed>,
    tunnel: ServeTunnel,
) -> Response<Body> {
    let (mut head, body) = request.into_parts();
    let mut record = describe(&link, &head);
    let body = claiming(body, &head, unclaimed);
    let (body, rest) = collect(&link, body, &mut record).await;
    let mut request = Received { upgrade: head.extensions.remove(), head, body, rest };
    let reply = respond(&link, time, &mut request, &record, tunnel).await;
    let Reply { response, start } =
        link.shared.date().iter().fold(reply, |reply, date| reply.with("date", date));
    record.status = response.status().as_u16();
    record.reply = link.journal().keep(&start[..start.len().min(limits::REPLY)]);
    link.journal().record_at(time, Exchange::Request(record));
    if let Some(mut rest) = request.rest {
        link.shared.spawn(async move { while let Some(Ok(_)) = rest.frame().await {} });
    }
    response
}

async fn respond(
    link: &Link,
    time: Time,
    request: &mut Received,
    record: &evidence::Request,
    tunnel: ServeTunnel,
) -> Reply {
    match link.shared.mode() {
        Mode::Broken(cause) => Reply::text(StatusCode::BAD_GATEWAY, cause),
        Mode::Fetch(fetcher) => fetcher.relay(link.journal(), request, record).await,
        Mode::Live(relay) => {
            let mut reply = pin!(live::request(&relay, link, request));
            if let Ok(reply) = timeout(limits::UNFINISHED_WAIT, &mut reply).await {
                return reply;
            }
            // The audit may end before a slow host answers.
            link.journal().record_at(time, Exchange::Request(record.clone()));
            link.journal().await_relayed(reply).await
        }
        Mode::Answer(Upstream::Failing { sparing }) if !sparing.contains(&record.endpoint()) => {
            answers::failing(request)
        }
        Mode::Install if [Method::GET, Method::HEAD].contains(&request.head.method) => {
            Reply::text(StatusCode::FORBIDDEN, "Forbidden")
        }
        _ if request.head.method == Method::CONNECT => {
            // The proxy gets every byte, so it stays the peer, whatever host the tunnel is said to lead to.
            let inner = link.within(None);
            after_upgrade(link, request, move |stream| tunnel(inner, stream));
            Reply::empty(StatusCode::OK)
        }
        _ if request.is_websocket() => {
            let inner = link.clone();
            after_upgrade(link, request, |stream| websocket::serve(inner, stream));
            websocket::accept(request)
        }
        Mode::Answer(Upstream::Baiting(kind)) => bait::reply(kind, &link.peer.host()),
        _ => answers::working(request, &lock(&link.shared.shapes).of(record)),
    }
}

fn describe(link: &Link, head: &Parts) -> evidence::Request {
    let journal = link.journal();
    let text = |text: &str| journal.keep(text.as_bytes()).text().into_owned();
    if let Some(scheme) = head.uri.scheme_str().filter(|scheme| !matches!(*scheme, "http" | "https")) {
        link.data(scheme.as_bytes());
    }
    let mut headers = Vec::new();
    if let Some(authority) = head.uri.authority()
        && head.headers.get(header::HOST).is_none_or(|host| host != authority.as_str())
    {
        headers.push(("host".to_owned(), journal.keep(authority.as_str().as_bytes())));
    }
    headers.extend(fields(link, &head.headers));
    let target = head.uri.path_and_query().map_or_else(|| head.uri.to_string(), ToString::to_string);
    evidence::Request {
        peer: link.peer.clone(),
        tls: link.session.is_some(),
        method: text(head.method.as_str()),
        target: text(&target),
        headers,
        body: Blob::default(),
        status: 0,
        reply: Blob::default(),
    }
}

fn fields<'a>(link: &'a Link, headers: &'a HeaderMap) -> impl Iterator<Item = (String, Blob)> + 'a {
    headers.iter().map_while(|(name, value)| {
        let size = name.as_str().len() + size_of::<(String, Blob)>();
        (link.journal().reserve(size) == size)
            .then(|| (name.to_string(), link.journal().keep(value.as_bytes())))
    })
}

/// The body, which claims its bytes as they are read.
fn claiming(body: Incoming, head: &Parts, unclaimed: Option<Unclaimed>) -> Body {
    let Some(unclaimed) = unclaimed else { return body.map_err(io::Error::other).boxed_unsync() };
    let is_chunked = head.headers.contains_key(header::TRANSFER_ENCODING);
    let (mut frames, mut is_broken) = (BodyStream::new(body), false);
    let frames = stream::poll_fn(move |cx| {
        let frame = std::task::ready!(frames.poll_next_unpin(cx));
        match frame.as_ref().map(|frame| frame.as_ref().ok().and_then(Frame::data_ref)) {
            Some(Some(data)) if is_chunked => unclaimed.claim_chunk(data.len()),
            Some(Some(data)) => unclaimed.claim(data.len()),
            None if is_chunked && !is_broken => unclaimed.claim_last_chunk(),
            _ => is_broken |= matches!(frame, Some(Err(_))),
        }
        frame.map(|frame| frame.map_err(io::Error::other)).into()
    });
    StreamBody::new(frames).boxed_unsync()
}

/// Reads a body into the record, until it ends or has taken too long or too much. Gives that part and the rest.
async fn collect(link: &Link, mut body: Body, record: &mut evidence::Request) -> (Bytes, Option<Body>) {
    let deadline = Instant::now() + limits::UNFINISHED_WAIT;
    let (mut bytes, mut kept) = (Vec::new(), 0);
    let rest = loop {
        let frame = match timeout_at(deadline, body.frame()).await {
            Ok(Some(Ok(frame))) => frame,
            // A body that broke off must not be relayed as if it were whole.
            Ok(Some(Err(error))) => break Some(StreamBody::new(stream::iter([Err(error)])).boxed_unsync()),
            Ok(None) => break None,
            Err(_) => break Some(body),
        };
        record.headers.extend(frame.trailers_ref().into_iter().flat_map(|trailers| fields(link, trailers)));
        let data = frame.into_data().unwrap_or_default();
        kept += link.journal().reserve(data.len());
        bytes.extend_from_slice(&data);
        if bytes.len() > limits::BODY {
            link.journal().limit(Limit::Body);
        }
        if bytes.len() > limits::BODY.min(kept) {
            break Some(body);
        }
    };
    record.body = bytes[..kept].to_vec().into();
    (bytes.into(), rest.map(|rest| recording(link.clone(), rest)))
}

fn recording(link: Link, body: Body) -> Body {
    let record = move |frame: &Frame<Bytes>| {
        let trailers = frame.trailers_ref().into_iter().flatten();
        trailers.for_each(|(name, value)| {
            link.data(&[name.as_ref(), b": ".as_slice(), value.as_bytes()].concat())
        });
        frame.data_ref().into_iter().for_each(|data| link.data(data));
    };
    body.inspect_frame(record).boxed_unsync()
}
