//! Connections that carry neither TLS nor HTTP, or nothing yet.

use std::time::Duration;

use mcp_audit_model::evidence::Exchange;
use mcp_audit_model::layout;
use tokio::io::AsyncReadExt;
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

use super::authority::Session;
use super::dialects::{self, Dialect, Then};
use super::link::{Link, hang_up};
use super::policy::Mode;
use super::relay::Relay;
use super::stream::{Stream, read, replay, send};
use super::{databases, dns, limits, live, tls};

const WEB_PORTS: [u16; 4] = [80, 443, 8080, 8443];

/// Who speaks first.
pub(super) enum Opening {
    Client(Vec<u8>),
    Dialect(Box<dyn Dialect>),
    /// The real host, whose greeting is still to be read.
    Host(Stream),
    Closed,
}

impl From<Option<Vec<u8>>> for Opening {
    fn from(first: Option<Vec<u8>>) -> Self {
        first.map_or(Self::Closed, Self::Client)
    }
}

/// Waits for a layer's first bytes, unless it is one on which the client waits for ours.
pub(super) async fn open(link: &Link, stream: &mut Stream) -> Opening {
    let is_web = link.session.as_ref().is_some_and(Session::is_web);
    let greeter = dialects::greeter(link.peer.address.port(), link.session.is_some());
    let first = match (link.shared.mode(), greeter) {
        _ if is_web => read(stream).await,
        (Mode::Fetch(_) | Mode::Broken(_), _) => read(stream).await,
        (Mode::Live(relay), _) => return open_live(link, stream, &relay).await,
        (_, None) => read_or_probe(link, stream, &mut false).await,
        // A client that speaks at once is of another kind, whatever the port.
        (_, Some((greeting, dialect))) => match read_within(limits::GREETING, link, stream).await {
            Ok(first) => first,
            Err(_) => {
                send(stream, &greeting).await;
                return Opening::Dialect(dialect);
            }
        },
    };
    first.into()
}

/// Whichever side speaks first decides: a client's bytes may be HTTP or TLS, a host's are relayed as they are.
async fn open_live(link: &Link, stream: &mut Stream, relay: &Relay) -> Opening {
    let host = async {
        let in_flight = link.journal().begin_work();
        sleep(limits::GREETING).await;
        if let Some(mut upstream) = live::open(relay, link).await {
            drop(in_flight);
            let greeting = link.journal().expect(read(&mut upstream)).await?;
            return Some(replay(greeting, upstream));
        }
        // What a slow client was about to send is still worth recording.
        sleep(limits::WEB_SILENCE).await;
        None
    };
    tokio::select! {
        first = read(stream) => first.into(),
        upstream = host => upstream.map_or(Opening::Closed, Opening::Host),
    }
}

async fn read_within(wait: Duration, link: &Link, stream: &mut Stream) -> Result<Option<Vec<u8>>, Elapsed> {
    let _in_flight = link.journal().begin_work();
    timeout(wait, read(stream)).await
}

/// Serves a client whose `first` bytes are of no protocol that the gateway reads.
pub(super) async fn serve(link: Link, first: Vec<u8>, mut stream: Stream) {
    let port = link.peer.address.port();
    if port == dns::PORT && first.first() == Some(&0) {
        return serve_dns(&link, replay(first, stream)).await;
    }
    match link.shared.mode() {
        Mode::Fetch(_) | Mode::Broken(_) => return hang_up(&link, replay(first, stream)).await,
        Mode::Live(relay) => return live::connection(&relay, &link, replay(first, stream)).await,
        Mode::Install | Mode::Answer(_) => {}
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
        let silence = if is_web { limits::WEB_SILENCE } else { limits::SILENCE };
        if let Ok(bytes) = read_within(silence, link, stream).await {
            return bytes;
        }
        *is_probed = true;
        if let Some(code) = link.shared.bait_for(&link.peer) {
            send(stream, code.as_bytes()).await;
            return read(stream).await;
        }
        let path = format!("{}/{:016x}", layout::TMP, rand::random::<u64>());
        link.journal().record(Exchange::ShellProbe { peer: link.peer.clone(), path: path.clone() });
        // Not `:`, whose failed redirection would end a POSIX shell.
        send(stream, format!("true < {path}\n").as_bytes()).await;
    }
    read(stream).await
}

/// Records everything, and answers each whole message as the dialect says, or has a real database answer.
pub(super) async fn converse(mut link: Link, mut stream: Stream, mut dialect: Box<dyn Dialect>) {
    let (mut input, mut may_be_real) = (Vec::new(), true);
    while let Some(bytes) = read(&mut stream).await {
        input.extend_from_slice(&bytes);
        let (used, output, mut then) = dialects::answer(&mut *dialect, &input, may_be_real);
        input.drain(..used);
        // What follows a request for TLS is the handshake.
        let handshake = if then == Then::StartTls { std::mem::take(&mut input) } else { Vec::new() };
        link.data(&bytes[..bytes.len().saturating_sub(handshake.len())]);
        send(&mut stream, &output).await;
        if let Some(login) = dialect.login(&input).filter(|_| may_be_real && then == Then::Listen) {
            if let Some(database) = databases::log_in(&link, &login).await {
                // What is replayed is on record already.
                let mut recorded = input.len();
                let record = |bytes: &[u8]| {
                    let known = recorded.min(bytes.len());
                    recorded -= known;
                    link.data(&bytes[known..]);
                };
                return live::pipe(&link, replay(input, stream), database, record).await;
            }
            let (used, output, next) = dialects::answer(&mut *dialect, &input, false);
            input.drain(..used);
            send(&mut stream, &output).await;
            (may_be_real, then) = (false, next);
        }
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

/// DNS over TCP: each message follows its length.
async fn serve_dns(link: &Link, mut stream: Stream) {
    while let Ok(length) = stream.read_u16().await {
        let mut message = Vec::new();
        let in_flight = link.journal().begin_work();
        let _ = timeout(limits::UNFINISHED_WAIT, (&mut stream).take(length.into()).read_to_end(&mut message))
            .await;
        let reply = link.shared.names.answer(link.journal(), &link.peer, &message);
        drop(in_flight);
        let Some(reply) = reply else { return hang_up(link, stream).await };
        send(&mut stream, &[&(reply.len() as u16).to_be_bytes(), reply.as_slice()].concat()).await;
    }
}
