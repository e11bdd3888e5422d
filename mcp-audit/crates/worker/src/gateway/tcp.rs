//! Accepts every connection, and watches its socket.

use std::io;
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use mcp_audit_model::evidence::Exchange;
use mcp_audit_model::manifest::SocketKind;
use mcp_audit_model::sync::lock;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

use super::limits::{self, Limit};
use super::link::Link;
use super::shared::Shared;
use super::{connection, dns};

pub(super) fn serve(shared: &Arc<Shared>, listener: TcpListener) {
    let listener = lock(&shared.listeners).push_mut(Arc::new(listener)).clone();
    shared.spawn(accept(shared.clone(), listener));
}

async fn accept(shared: Arc<Shared>, listener: Arc<TcpListener>) {
    loop {
        match listener.accept().await.map(|(socket, _)| admit(&shared, socket)) {
            Ok(Ok(())) => {}
            Ok(Err(_)) => shared.journal.limit(Limit::SocketError),
            // The connection stays in the queue, where it keeps the gateway busy.
            Err(_) => tokio::time::sleep(limits::RETRY).await,
        }
    }
}

fn admit(shared: &Arc<Shared>, socket: TcpStream) -> io::Result<()> {
    let journal = &shared.journal;
    // A steered socket's own address is the one that was dialled.
    let peer = shared.names.peer(journal, socket.local_addr()?, SocketKind::Tcp);
    if !dns::is_resolver(&peer) {
        journal.record(Exchange::Connection(peer.clone()));
    }
    socket.set_nodelay(true)?;
    let mut open = lock(&shared.open.0);
    if open.len() >= limits::OPEN_CONNECTIONS {
        journal.limit(Limit::OpenConnections);
        return Ok(());
    }
    open.insert(socket.as_raw_fd());
    drop(open);
    let link = Link::new(shared.clone(), peer);
    let stream = Box::new(Watched { socket, link: link.clone(), unheard: 0 });
    let in_flight = journal.begin_work();
    shared.spawn(async move {
        drop(in_flight);
        connection::serve(link, stream).await;
    });
    Ok(())
}

/// A client's socket, which counts its activity and outlasts the client.
struct Watched {
    socket: TcpStream,
    link: Link,
    /// Bytes written since the client went.
    unheard: usize,
}

impl Drop for Watched {
    fn drop(&mut self) {
        lock(&self.link.shared.open.0).remove(&self.socket.as_raw_fd());
    }
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let outcome = ready!(Pin::new(&mut self.socket).poll_read(cx, buffer));
        if buffer.filled().len() > before {
            self.link.journal().touch();
        } else if outcome.is_err() || self.socket.peer_addr().is_err() {
            self.link.was_reset.store(true, Relaxed);
        }
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for Watched {
    /// A client may send and leave. Failing our reply would stop us reading the rest of what it sent.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = ready!(Pin::new(&mut self.socket).poll_write(cx, bytes));
        self.link.journal().touch();
        if outcome.is_err() && self.unheard < limits::UNHEARD {
            self.unheard += bytes.len();
            return Poll::Ready(Ok(bytes.len()));
        }
        Poll::Ready(outcome)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx).map(|_| Ok(()))
    }
}
