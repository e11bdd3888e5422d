//! Reads each HTTP request, judges it by the calls in flight, and sends it on.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use http_body_util::{BodyExt, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::uri::Authority as HostAndPort;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use mcp_audit_model::evidence::Peer;
use mcp_audit_model::manifest::SocketKind;
use mcp_audit_model::manifest::spelling::address;
use mcp_audit_model::text::explain;
use mcp_audit_worker::gateway::{Authority, Session, remove_hop_by_hop};
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use url::Url;

use super::answer::{self, Body};
use super::upstream::Upstream;
use crate::grants::Destination;
use crate::guard::{Guard, cure};
use crate::secrets::Outgoing;
use crate::strict::Asked;

/// The largest body that is read to be checked or to take a secret. Others are passed on as they come.
const BODY_LIMIT: usize = 64 << 20;
const TLS_HANDSHAKE: u8 = 0x16;

pub(super) struct Web {
    pub guard: Arc<Guard>,
    pub authority: Authority,
    pub upstream: Upstream,
}

/// A status, and what the user was told.
type Failure = (StatusCode, String);

impl Web {
    pub(super) async fn serve(self: Arc<Self>, place: Destination, client: TcpStream) -> io::Result<()> {
        let mut first = [0];
        client.peek(&mut first).await?;
        if first != [TLS_HANDSHAKE] {
            return self.serve_http(place, "http", client).await;
        }
        let (name, address) = (Some(place.host()), client.local_addr()?);
        let start = LazyConfigAcceptor::new(Acceptor::default(), client).await?;
        let peer = Peer { connection: 0, address, name, transport: SocketKind::Tcp };
        let config = self.authority.configure(&peer, &Session::asked_in(&start.client_hello()));
        let config = config.map_err(|error| io::Error::other(error.to_string()))?;
        self.serve_http(place, "https", start.into_stream(Arc::new(config)).await?).await
    }

    async fn serve_http(
        self: Arc<Self>,
        place: Destination,
        scheme: &'static str,
        client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let service = service_fn(move |request| {
            let (web, place) = (self.clone(), place.clone());
            async move {
                let relayed = web.relay(&place, scheme, request).await;
                Ok::<_, Infallible>(relayed.unwrap_or_else(|(status, line)| answer::text(status, line)))
            }
        });
        let server = auto::Builder::new(TokioExecutor::new());
        server.serve_connection_with_upgrades(TokioIo::new(client), service).await.map_err(io::Error::other)
    }

    async fn relay(
        &self,
        place: &Destination,
        scheme: &str,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        let guard = &self.guard;
        let refused = |line| (StatusCode::FORBIDDEN, line);
        let failed = |cause: String| {
            (StatusCode::BAD_GATEWAY, guard.tell(&format!("cannot relay to {place}: {cause}")))
        };
        // A connection may have been kept from an earlier call.
        let grants = guard.admit(place).map_err(refused)?;
        let url = address_of(&request, place, scheme)
            .map_err(|what| refused(guard.tell(&format!("refused {what}"))))?;
        let is_websocket = request
            .headers()
            .get(header::UPGRADE)
            .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
        let upgrade = is_websocket.then(|| hyper::upgrade::on(&mut request));
        let (head, body) = request.into_parts();
        let mut outgoing = Outgoing { url, headers: head.headers, body: Default::default() };
        let mut rest = (!body.is_end_stream()).then_some(body);
        if let Some(body) = rest.take_if(|_| guard.shapes.is_some() || guard.secrets.need_body(place)) {
            let read = Limited::new(body, BODY_LIMIT).collect().await;
            outgoing.body =
                read.map_err(|_| failed("the request broke off, or is over 64 MiB".into()))?.to_bytes();
        }
        if let Some(shapes) = &guard.shapes {
            let (method, path, fields) = (head.method.as_str(), outgoing.url.path(), &outgoing.fields());
            if let Err([what, value]) =
                shapes.check(&Asked { place, method, path, fields }, &grants, &guard.now())
            {
                guard.refuse(&what, "--allow-request", &value).map_err(refused)?;
            }
        }

        let swapped = guard.secrets.swap(place, &mut outgoing);
        for (name, lacks_tls) in swapped.withheld {
            guard.tell(&match lacks_tls {
                true => {
                    format!("refused to send {name} to {place} without TLS. {}", cure("--hand-over", name))
                }
                false => format!(
                    "refused to put {name} in a request to {place}, as the audit did not see it there. {}",
                    cure("--allow-secret", &format!("{name}={place}"))
                ),
            });
        }
        let Outgoing { url, mut headers, body } = outgoing;
        if !is_websocket {
            remove_hop_by_hop(&mut headers);
        }
        headers.remove(header::EXPECT);
        if swapped.mask.is_some() {
            // An answer that is compressed, or asked for in parts, could carry a secret past the mask.
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(header::RANGE);
            headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
        }
        let client = self.upstream.client(head.version == Version::HTTP_2).map_err(failed)?;
        let mut sending = client.request(head.method.clone(), url);
        if let Some(rest) = rest {
            sending = sending.body(reqwest::Body::wrap(rest));
        } else if !body.is_empty() {
            headers.insert(header::CONTENT_LENGTH, body.len().into());
            sending = sending.body(body);
        }
        // The address may hold a secret by now.
        let response =
            sending.headers(headers).send().await.map_err(|it| failed(explain(&it.without_url())))?;
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            for secret in guard.secrets.kept.iter().filter(|secret| secret.goes_nowhere()) {
                let (name, cure) = (&secret.name, cure("--hand-over", &secret.name));
                guard.tell(&format!(
                    "{place} refused a request, which may be signed with the stand-in for {name}. {cure}"
                ));
            }
        }
        answer::pass_on(response, swapped.mask, upgrade, head.method == Method::HEAD).map_err(failed)
    }
}

/// The address is that of the host which was dialled. The error is for a request that means to reach another.
fn address_of(request: &Request<Incoming>, place: &Destination, scheme: &str) -> Result<Url, String> {
    let in_headers = request.headers().get_all(header::HOST).iter().map(|it| it.to_str().ok()?.parse().ok());
    let mut host = place.host();
    for named in in_headers.chain(request.uri().authority().cloned().map(Some)) {
        let named: HostAndPort =
            named.ok_or_else(|| format!("a request to {place} with a broken Host header"))?;
        let named = named.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
        if named.parse() == Ok(place.address) && place.name.is_none() {
            host = named;
        } else if named != place.host() {
            return Err(format!("a request for {named} on a connection to {place}"));
        }
    }
    let target = request.uri().path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/'));
    let target = target.filter(|_| request.method() != Method::CONNECT);
    let url = target
        .and_then(|target| Url::parse(&format!("{scheme}://{}{target}", address(&host, place.port))).ok());
    // A name that was looked up may hold any sign, or spell an address.
    let is_same = |url: &Url| place.name.is_none() || url.domain() == Some(&host);
    url.filter(is_same).ok_or_else(|| format!("a request to {place} that names no plain host and path"))
}
