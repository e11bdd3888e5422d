//! Relays to the real destination while recording.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_audit_model::evidence::Peer;
use mcp_audit_model::reach::Reach;
use mcp_audit_model::settings::Live;
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::{explain, printable};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsConnector;

use super::connection::{Link, Stream, read, send};
use super::http::{Body, Received, Reply, after_upgrade, remove_hop_by_hop, whole};
use super::websocket::Unmasker;
use super::{limits, raw};

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Relay {
    reach: Reach,
    roots: Arc<RootCertStore>,
    /// The hosts whose failure the user has been told of.
    reported: Mutex<HashSet<String>>,
}

impl Relay {
    pub(super) fn new(live: &Live) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for certificate in
            live.certificates.iter().flat_map(|pem| CertificateDer::pem_slice_iter(pem.as_bytes()))
        {
            let certificate =
                certificate.map_err(|error| format!("an extra certificate is not valid PEM: {error}"))?;
            roots.add_parsable_certificates([certificate]);
        }
        Ok(Self {
            reach: Reach::new(&live.allow_private)?,
            roots: Arc::new(roots),
            reported: Mutex::default(),
        })
    }

    /// Relays one request, on a connection of its own.
    pub(super) async fn request(&self, link: &Link, request: &mut Received) -> Reply {
        let outcome = match timeout(limits::LIVE_ANSWER, self.exchange(link, request)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(format!("it did not answer within {} s", limits::LIVE_ANSWER.as_secs()).into()),
        };
        outcome.unwrap_or_else(|error| Reply::text(StatusCode::BAD_GATEWAY, self.report(&link.peer, &error)))
    }

    /// Relays a connection that is not HTTP.
    pub(super) async fn connection(&self, link: &Link, client: Stream) {
        match self.open(link).await {
            Some(upstream) => pipe(link, client, upstream, |bytes| record_raw(link, bytes)).await,
            None => raw::hang_up(link, client).await,
        }
    }

    /// The real counterpart of a layer that is not HTTP.
    pub(super) async fn open(&self, link: &Link) -> Option<Stream> {
        let _in_flight = link.journal().begin_work();
        let protocols = link.session.iter().filter_map(|session| session.protocol.clone()).collect();
        let dialled = self.dial(link, protocols).await;
        dialled.map(|(stream, _)| stream).map_err(|error| self.report(&link.peer, &error)).ok()
    }

    fn report(&self, peer: &Peer, error: &Failure) -> String {
        let message =
            format!("cannot relay to {}:{}: {}", peer.host(), peer.address.port(), explain(&**error));
        let mut reported = lock(&self.reported);
        if reported.len() < limits::WARNINGS && reported.insert(peer.host()) {
            log::warn!("{}", printable(&message));
        }
        message
    }

    /// Connects to the peer as the client did, and says whether TLS agreed on HTTP/2.
    async fn dial(&self, link: &Link, protocols: Vec<Vec<u8>>) -> Result<(Stream, bool), Failure> {
        let socket = self.connect(&link.peer).await?;
        socket.set_nodelay(true)?;
        let Some(session) = &link.session else { return Ok((Box::new(socket), false)) };
        #[allow(
            deprecated,
            reason = "rustls deprecates its ring provider, and the other one is a large C build"
        )]
        let mut config =
            ClientConfig::builder().with_root_certificates(self.roots.clone()).with_no_client_auth();
        config.alpn_protocols = protocols;
        let name = ServerName::try_from(session.server_name.clone().unwrap_or_else(|| link.peer.host()))?;
        let secured =
            timeout(limits::CONNECT, TlsConnector::from(Arc::new(config)).connect(name, socket)).await??;
        let is_http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(secured), is_http2))
    }

    /// Resolves the name once, and dials only the very addresses that were checked.
    async fn connect(&self, peer: &Peer) -> Result<TcpStream, Failure> {
        let addresses: Vec<SocketAddr> = match peer.name.as_deref() {
            Some(name) => timeout(limits::CONNECT, tokio::net::lookup_host((name, peer.address.port())))
                .await??
                .collect(),
            None => vec![peer.address],
        };
        let own = own_addresses()?;
        let permitted =
            addresses.iter().filter(|address| self.reach.permits(peer.name.as_deref(), address.ip(), &own));
        let mut failure = Failure::from("it is not a public address, and --allow-private does not name it");
        for address in permitted.take(limits::ADDRESSES) {
            match timeout(limits::CONNECT, TcpStream::connect(address)).await {
                Ok(Ok(socket)) => return Ok(socket),
                Ok(Err(error)) => failure = error.into(),
                Err(_) => failure = format!("no connection within {} s", limits::CONNECT.as_secs()).into(),
            }
        }
        Err(failure)
    }

    async fn exchange(&self, link: &Link, request: &mut Received) -> Result<Reply, Failure> {
        let asks_http2 = request.head.version == Version::HTTP_2;
        let protocols = [b"h2".to_vec(), b"http/1.1".to_vec()].into_iter().skip(usize::from(!asks_http2));
        let (upstream, agreed_http2) = self.dial(link, protocols.collect()).await?;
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
}

fn own_addresses() -> nix::Result<Vec<IpAddr>> {
    let addresses = nix::ifaddrs::getifaddrs()?.filter_map(|interface| interface.address);
    Ok(addresses
        .filter_map(|own| {
            own.as_sockaddr_in().map(|v4| v4.ip().into()).or(own.as_sockaddr_in6().map(|v6| v6.ip().into()))
        })
        .collect())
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
        let Ok(upstream) = upstream.await else { return raw::hang_up(&inner, client).await };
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
    let (asked, answered) = (Notify::new(), Notify::new());
    let outbound = async {
        while let Some(bytes) = read(&mut from_client).await {
            record(&bytes);
            asked.notify_one();
            send(&mut to_upstream, &bytes).await;
        }
        let _ = to_upstream.shutdown().await;
    };
    let inbound = async {
        while let Some(bytes) = read(&mut from_upstream).await {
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
            link.journal().expect(answered.notified()).await;
        }
    };
    tokio::select! {
        biased;
        () = futures_util::future::join(outbound, inbound).map(drop) => {}
        () = waiting => {}
    }
}
