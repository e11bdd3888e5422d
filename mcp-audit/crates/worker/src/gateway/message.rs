//! An HTTP request as it was received, and the reply to it.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Response, StatusCode};

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Headers that describe one connection, and so are not passed on to the next.
const HOP_BY_HOP: [&str; 5] =
    ["connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"];

/// A response, and the start of its body for the record.
pub(super) struct Reply {
    pub response: Response<Body>,
    pub start: Bytes,
}

impl Reply {
    pub(super) fn new(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        let start: Bytes = body.into();
        let mut response = Response::new(whole(start.clone()));
        *response.status_mut() = status;
        let reply = Self { response, start };
        if content_type.is_empty() { reply } else { reply.with("content-type", content_type) }
    }

    pub(super) fn empty(status: StatusCode) -> Self {
        Self::new(status, "", "")
    }

    pub(super) fn text(status: StatusCode, text: impl Into<String>) -> Self {
        Self::new(status, "text/plain; charset=utf-8", text.into())
    }

    /// Sets a header, unless the value cannot be one.
    pub(super) fn with(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.response.headers_mut().insert(HeaderName::from_static(name), value);
        }
        self
    }
}

/// A request, with as much of its body as came promptly.
pub(super) struct Received {
    pub head: Parts,
    pub body: Bytes,
    /// The rest of a slow or long body. It is recorded as it is read.
    pub rest: Option<Body>,
    pub upgrade: Option<OnUpgrade>,
}

impl Received {
    /// A header's value, which is empty if it is missing or not text.
    pub(super) fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The host, and perhaps the port, that the request names.
    pub(super) fn authority(&self) -> &str {
        self.head.uri.authority().map_or_else(|| self.header("host"), |authority| authority.as_str())
    }

    pub(super) fn target(&self) -> &str {
        self.head.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    pub(super) fn is_websocket(&self) -> bool {
        self.header("upgrade").eq_ignore_ascii_case("websocket")
    }

    /// Whether HTTP ends on the connection when the request gets this status.
    pub(super) fn is_switched_by(&self, status: StatusCode) -> bool {
        status == StatusCode::SWITCHING_PROTOCOLS
            || (self.head.method == Method::CONNECT && status.is_success())
    }
}

pub(super) fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(io::Error::other).boxed_unsync()
}

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}
