//! One layer of one connection: whose it is, and where what it carries is recorded.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hyper_util::rt::TokioIo;
use mcp_audit_model::evidence::Peer;
use tokio::io::AsyncWriteExt;

use super::authority::Session;
use super::journal::Journal;
use super::message::Received;
use super::shared::Shared;
use super::stream::{Stream, read};

#[derive(Clone)]
pub(super) struct Link {
    pub shared: Arc<Shared>,
    pub peer: Peer,
    /// The TLS session that this layer runs in.
    pub session: Option<Session>,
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
    pub(super) fn within(&self, session: Option<Session>) -> Self {
        Self { session, depth: self.depth + 1, ..self.clone() }
    }
}

/// Says no more, and records whatever the client still sends.
pub(super) async fn hang_up(link: &Link, mut stream: Stream) {
    let _ = stream.shutdown().await;
    while let Some(bytes) = read(&mut stream).await {
        link.data(&bytes);
    }
}

/// Gives the connection to `serve` once the reply has been sent.
pub(super) fn after_upgrade<F>(
    link: &Link,
    request: &mut Received,
    serve: impl FnOnce(Stream) -> F + Send + 'static,
) where
    F: Future<Output = ()> + Send,
{
    let Some(upgrade) = request.upgrade.take() else { return };
    link.shared.spawn(async move {
        if let Ok(upgraded) = upgrade.await {
            serve(Box::new(TokioIo::new(upgraded))).await;
        }
    });
}
