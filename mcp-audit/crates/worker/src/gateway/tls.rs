//! Ends TLS under the gateway's own authority.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mcp_audit_model::evidence::Exchange;
use mcp_audit_model::sync::lock;
use rustls::AlertDescription;
use rustls::server::Acceptor;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;

use super::authority::{Session, WEB_PROTOCOLS};
use super::link::Link;
use super::stream::{Stream, read, replay};
use super::tls_records::{Decrypted, Records, Wire};
use super::unclaimed::Unclaimed;
use super::{limits, tap};

/// Shakes hands, and gives the layer inside. A failure is recorded if it hides anything.
pub(super) async fn accept(link: &Link, stream: Stream) -> Option<(Link, Stream)> {
    let (session, mut stream) = match link.journal().expect(shake_hands(link, stream)).await {
        Ok(established) => established,
        Err(error) => {
            record_failure(link, &error);
            return None;
        }
    };
    // A client that pins a certificate checks it after the handshake, and hangs up without a word. So does one
    // that no longer needs a spare connection, but that one has used another.
    let trusted_for = &link.shared.authority.trusted_for;
    let _in_flight = link.journal().begin_work();
    match timeout(limits::SECOND_THOUGHTS, read(&mut stream)).await {
        Ok(Some(first)) => {
            let mut trusted_for = lock(trusted_for);
            if trusted_for.len() < limits::RECORDS {
                trusted_for.insert(link.peer.host());
            }
            stream = replay(first, stream);
        }
        Ok(None) => {
            if !lock(trusted_for).contains(&link.peer.host()) {
                link.journal().record(Exchange::CertificateRejected(link.peer.clone()));
            }
            return None;
        }
        Err(_) => {}
    }
    Some((link.within(Some(session)), stream))
}

async fn shake_hands(link: &Link, stream: Stream) -> io::Result<(Session, Stream)> {
    let stream = tap::attach(link, stream, Wire(link.clone(), Records::default()));
    let (stream, unclaimed) = Unclaimed::watch(link, stream);
    let start = LazyConfigAcceptor::new(Acceptor::default(), stream).await.map_err(|error| {
        unclaimed.settle();
        io::Error::other(error.to_string())
    })?;
    unclaimed.release();
    let session = Session::asked_in(&start.client_hello());
    // A name that was never looked up is one more thing that the client tells this host.
    if link.depth == 0
        && !link.peer.address.ip().is_loopback()
        && let Some(name) = session.server_name.as_ref().filter(|name| link.peer.name.as_ref() != Some(name))
    {
        link.data(name.as_bytes());
    }
    let hello = start.client_hello();
    let offered = hello.alpn().into_iter().flatten();
    link.data(
        &offered
            .filter(|name| !WEB_PROTOCOLS.contains(name) && *name != b"http/1.0")
            .collect::<Vec<_>>()
            .concat(),
    );
    let config = link
        .shared
        .authority
        .configure(&link.peer, &session)
        .map_err(|error| io::Error::other(error.to_string()))?;
    let stream = Box::new(start.into_stream(Arc::new(config)).await?);
    Ok((session, tap::attach(link, stream, Decrypted(link.clone()))))
}

fn record_failure(link: &Link, error: &io::Error) {
    use AlertDescription::{CloseNotify, UserCanceled};
    let rejected = || link.journal().record(Exchange::CertificateRejected(link.peer.clone()));
    match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
        (Some(rustls::Error::AlertReceived(CloseNotify | UserCanceled)), _) => {}
        // OpenSSL sends its alert in the clear where TLS 1.3 expects it encrypted.
        (Some(rustls::Error::AlertReceived(_) | rustls::Error::DecryptError), _) => rejected(),
        // Closing a socket with unread bytes resets it: this client left before it saw the certificate.
        (None, _) if link.was_reset.load(Relaxed) => {}
        // Node reads the certificate, and closes without an alert.
        (None, io::ErrorKind::UnexpectedEof) => rejected(),
        _ => link.journal().unreadable(&link.peer, format!("a TLS handshake failed: {error}")),
    }
}
