//! Passes a host's answer to the server, with every real secret turned back into its stand-in.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::GzDecoder;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use mcp_audit_worker::gateway::remove_hop_by_hop;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::secrets::Mask;

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(super) fn text(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(Full::from(text).map_err(io::Error::other).boxed_unsync());
    *response.status_mut() = status;
    response
}

pub(super) fn pass_on(
    mut response: reqwest::Response,
    mask: Option<Mask>,
    upgrade: Option<OnUpgrade>,
    is_head: bool,
) -> Result<Response<Body>, String> {
    let mut passed = text(response.status(), String::new());
    let headers = passed.headers_mut();
    headers.clone_from(response.headers());
    mask.iter().for_each(|mask| mask_all(headers, mask));
    if let Some(upgrade) = upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
        tokio::spawn(join(response, upgrade, mask));
        return Ok(passed);
    }
    remove_hop_by_hop(headers);
    let encoding = response.headers_mut().remove(header::CONTENT_ENCODING);
    let body = reqwest::Body::from(response).map_err(|it| io::Error::other(it.without_url())).boxed_unsync();
    let Some(mask) = mask.filter(|_| !is_head) else { return Ok(passed.map(|_| body)) };
    let gzip = match encoding.as_ref().map(HeaderValue::as_bytes) {
        None | Some(b"identity") => None,
        Some(b"gzip") => Some(GzDecoder::new(Vec::new())),
        Some(_) => {
            return Err(
                "its answer is compressed, though it was asked not to be, and may hold a secret".into()
            );
        }
    };
    headers.remove(header::CONTENT_LENGTH);
    headers.remove(header::CONTENT_ENCODING);
    let frames = stream::try_unfold(Masked { body: Some(body), mask, gzip, trailers: None }, Masked::next);
    Ok(passed.map(|_| StreamBody::new(frames).boxed_unsync()))
}

fn mask_all(headers: &mut HeaderMap, mask: &Mask) {
    for value in headers.values_mut() {
        *value =
            HeaderValue::from_bytes(&mask.whole(value.as_bytes())).unwrap_or(HeaderValue::from_static(""));
    }
}

struct Masked {
    /// Absent once its data has ended.
    body: Option<Body>,
    mask: Mask,
    gzip: Option<GzDecoder<Vec<u8>>>,
    trailers: Option<HeaderMap>,
}

impl Masked {
    async fn next(mut self) -> io::Result<Option<(Frame<Bytes>, Self)>> {
        let Some(body) = &mut self.body else {
            return Ok(self.trailers.take().map(|trailers| (Frame::trailers(trailers), self)));
        };
        let data = match (body.frame().await.transpose()?.map(Frame::into_data), &mut self.gzip) {
            (Some(Ok(data)), None) => self.mask.feed(&data),
            (Some(Ok(data)), Some(gzip)) => {
                gzip.write_all(&data).and_then(|()| gzip.flush())?;
                self.mask.feed(&std::mem::take(gzip.get_mut()))
            }
            (last, _) => {
                self.trailers = last.and_then(|last| last.err()?.into_trailers().ok());
                self.trailers.iter_mut().for_each(|trailers| mask_all(trailers, &self.mask));
                self.body = None;
                self.mask.finish()
            }
        };
        Ok(Some((Frame::data(data.into()), self)))
    }
}

/// Joins the two sides of a WebSocket. A frame has its length, so a secret in one ends the connection.
async fn join(response: reqwest::Response, upgrade: OnUpgrade, mask: Option<Mask>) -> io::Result<()> {
    let (mut from_host, mut to_host) = tokio::io::split(response.upgrade().await.map_err(io::Error::other)?);
    let (mut from_server, mut to_server) =
        tokio::io::split(TokioIo::new(upgrade.await.map_err(io::Error::other)?));
    let inward = async {
        let (mut recent, mut piece) = (Vec::new(), vec![0; 16 << 10]);
        loop {
            let length = from_host.read(&mut piece).await?;
            recent.extend_from_slice(&piece[..length]);
            if length == 0 || mask.as_ref().is_some_and(|mask| mask.whole(&recent) != recent) {
                return Ok(());
            }
            recent.drain(..recent.len().saturating_sub(piece.len()));
            to_server.write_all(&piece[..length]).await?;
            to_server.flush().await?;
        }
    };
    tokio::select! {
        ended = inward => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_host) => ended.map(drop),
    }
}
