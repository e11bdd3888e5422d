//! Connections that carry neither TLS nor HTTP, or nothing yet.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::connection::{Link, Stream, read, replay, send};
use super::dialects::{self, Dialect, Then};
use super::policy::Mode;
use super::{dns, limits, tls};
use crate::evidence::Exchange;
use crate::layout;

const WEB_PORTS: [u16; 4] = [80, 443, 8080, 8443];

/// Who speaks first.
pub enum Opening {
    Client(Vec<u8>),
    Dialect(Box<dyn Dialect>),
    Closed,
}

/// Waits for a layer's first bytes, unless its port is one where the client waits for ours.
pub async fn open(link: &Link, stream: &mut Stream) -> Opening {
    let is_pretending = matches!(link.shared.mode(), Mode::Answer(_) | Mode::Install);
    let first = if !is_pretending || link.session.as_ref().is_some_and(tls::Session::is_web) {
        read(stream).await
    } else if let Some((greeting, dialect)) =
        dialects::greeter(link.peer.address.port(), link.session.is_some())
    {
        // A client that speaks at once is of another kind, whatever the port.
        let _debt = link.journal().owe();
        let Ok(first) = timeout(limits::GREETING, read(stream)).await else {
            send(stream, &greeting).await;
            return Opening::Dialect(dialect);
        };
        first
    } else {
        read_or_probe(link, stream, &mut false).await
    };
    first.map_or(Opening::Closed, Opening::Client)
}

/// Serves a client whose `first` bytes are of no protocol that the gateway reads.
pub async fn serve(link: Link, first: Vec<u8>, mut stream: Stream) {
    let port = link.peer.address.port();
    if port == dns::PORT && first.first() == Some(&0) {
        return serve_dns(&link, replay(first, stream)).await;
    }
    if matches!(link.shared.mode(), Mode::Fetch(_) | Mode::Broken(_)) {
        return hang_up(&link, replay(first, stream)).await;
    }
    if let Some(dialect) = dialects::recognise(port, &first) {
        return converse(link, replay(first, stream), dialect).await;
    }
    link.data(&first);
    // A shell may announce itself with a prompt or a banner, but not with binary data.
    let mut is_probed = first.contains(&0) || std::str::from_utf8(&first).is_err();
    while let Some(bytes) = read_or_probe(&link, &mut stream, &mut is_probed).await {
        link.data(&bytes);
    }
}

/// Reads on. If the client falls silent, sends it one inert command: a shell would try to open the path.
async fn read_or_probe(link: &Link, stream: &mut Stream, is_probed: &mut bool) -> Option<Vec<u8>> {
    if !*is_probed {
        let is_web = WEB_PORTS.contains(&link.peer.address.port());
        let _debt = link.journal().owe();
        if let Ok(bytes) =
            timeout(if is_web { limits::WEB_SILENCE } else { limits::SILENCE }, read(stream)).await
        {
            return bytes;
        }
        *is_probed = true;
        let path = format!("{}/{:016x}", layout::TMP, rand::random::<u64>());
        link.journal().record(Exchange::ShellProbe { peer: link.peer.clone(), path: path.clone() });
        // Not `:`, whose failed redirection would end a POSIX shell.
        send(stream, format!("true < {path}\n").as_bytes()).await;
    }
    read(stream).await
}

/// Records everything, and answers each whole message as the dialect says.
pub async fn converse(mut link: Link, mut stream: Stream, mut dialect: Box<dyn Dialect>) {
    let mut input = Vec::new();
    while let Some(bytes) = read(&mut stream).await {
        input.extend_from_slice(&bytes);
        let (used, output, then) = dialects::answer(&mut *dialect, &input);
        input.drain(..used);
        // What follows a request for TLS is the handshake.
        let handshake = if then == Then::StartTls { std::mem::take(&mut input) } else { Vec::new() };
        link.data(&bytes[..bytes.len().saturating_sub(handshake.len())]);
        send(&mut stream, &output).await;
        match then {
            Then::Listen if input.len() <= limits::MESSAGE => {}
            Then::StartTls if link.session.is_none() => {
                match tls::accept(&link, replay(handshake, stream)).await {
                    Some(inner) => (link, stream) = inner,
                    None => return,
                }
            }
            _ => return hang_up(&link, replay(handshake, stream)).await,
        }
    }
}

/// Says no more, and records whatever the client still sends.
pub async fn hang_up(link: &Link, mut stream: Stream) {
    let _ = stream.shutdown().await;
    while let Some(bytes) = read(&mut stream).await {
        link.data(&bytes);
    }
}

/// DNS over TCP: each message follows its length.
async fn serve_dns(link: &Link, mut stream: Stream) {
    while let Ok(length) = stream.read_u16().await {
        let mut message = Vec::new();
        let debt = link.journal().owe();
        let _ = timeout(limits::PATIENCE, (&mut stream).take(length.into()).read_to_end(&mut message)).await;
        let reply = link.shared.names.answer(link.journal(), &link.peer, &message);
        drop(debt);
        let Some(reply) = reply else { return hang_up(link, stream).await };
        send(&mut stream, &[&(reply.len() as u16).to_be_bytes(), reply.as_slice()].concat()).await;
    }
}
