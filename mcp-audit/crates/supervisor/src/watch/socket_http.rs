//! One HTTP request to an engine's socket.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::client::conn::{http1, http2};
use hyper::{HeaderMap, Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::UnixStream;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const ANSWER_BYTES: usize = 64 << 20;

/// Returns the answer's headers and trailers together, and its body.
pub(super) async fn send(socket: &Path, request: Request<Full<Bytes>>) -> Result<(HeaderMap, Bytes)> {
    let exchange = async {
        let stream = TokioIo::new(UnixStream::connect(socket).await?);
        // Each connection ends when its sender and its answer are dropped.
        let response = if request.version() == Version::HTTP_2 {
            let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
            tokio::spawn(connection);
            sender.send_request(request).await?
        } else {
            let (mut sender, connection) = http1::handshake(stream).await?;
            tokio::spawn(connection);
            sender.send_request(request).await?
        };
        let (mut head, body) = response.into_parts();
        ensure!(head.status.is_success(), "it answered {}", head.status);
        let body = Limited::new(body, ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        Ok((head.headers, body.to_bytes()))
    };
    let answer = tokio::time::timeout(TIME_LIMIT, exchange).await.unwrap_or_else(|late| Err(late.into()));
    answer.with_context(|| format!("cannot ask the engine at {}", socket.display()))
}
