//! How an HTTP request gets to a server: into its sandbox, or over the real network.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use http_body_util::Full;
use hyper::header::{HOST, HeaderMap, HeaderName, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use reqwest::{Body, redirect};
use tokio::task::JoinSet;
use url::{Position, Url};

use crate::driver::Dialer;

const REDIRECT_LIMIT: usize = 5;

#[derive(Clone)]
pub(crate) struct Remote {
    url: Url,
    client: reqwest::Client,
}

impl Remote {
    /// `headers` may be secrets, so no redirect to another origin is followed.
    pub(crate) fn new(url: &str, headers: &[(String, String)]) -> Result<Self> {
        let url = Url::parse(url).context("its address is not a URL")?;
        let header = |(name, value): &(String, String)| {
            Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?))
        };
        let headers: Option<HeaderMap> = headers.iter().map(header).collect();
        let origin = url.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            let is_near = attempt.url().origin() == origin && attempt.previous().len() <= REDIRECT_LIMIT;
            if is_near { attempt.follow() } else { attempt.stop() }
        });
        let client = reqwest::Client::builder().redirect(redirects).user_agent("mcp-audit");
        let client =
            client.default_headers(headers.context("a header has a character that HTTP does not allow")?);
        Ok(Self { url, client: client.build()? })
    }

    pub(super) fn path(&self) -> String {
        self.url[Position::BeforePath..Position::AfterQuery].into()
    }
}

pub(super) enum Way {
    Sandbox(Dialer),
    Remote(Remote),
}

impl Way {
    /// Returns the response to come. A sandbox's `address` gets a connection of its own, which `tasks` keeps.
    pub(super) async fn send(
        &self,
        address: SocketAddr,
        mut request: Request<Bytes>,
        tasks: &mut JoinSet<()>,
    ) -> Result<BoxFuture<'static, Result<Response<Body>>>> {
        match self {
            Self::Sandbox(dialer) => {
                let stream = dialer(address).await?;
                stream.set_nodelay(true)?;
                let (mut sender, connection) =
                    hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
                tasks.spawn(async move { drop(connection.await) });
                request
                    .headers_mut()
                    .insert(HOST, HeaderValue::try_from(format!("localhost:{}", address.port()))?);
                Ok(sender
                    .send_request(request.map(Full::new))
                    .map_ok(|it| it.map(Body::wrap))
                    .err_into()
                    .boxed())
            }
            Self::Remote(Remote { url, client }) => {
                let (head, body) = request.into_parts();
                let address = format!("{}{}", url.origin().ascii_serialization(), head.uri);
                let response = client.request(head.method, address).headers(head.headers).body(body).send();
                // The address may hold a secret.
                Ok(response.map_ok(Response::from).map_err(|error| error.without_url().into()).boxed())
            }
        }
    }
}
