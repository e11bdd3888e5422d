//! The sandbox's whole network.
//!
//! Root makes every address local in the sandbox's namespace and steers it to two sockets.
//! An unprivileged [`Gateway`] serves those sockets: it answers DNS, ends TLS, reads what is sent, and
//! answers, refuses or relays it as its [`Policy`] says.

mod answers;
mod authority;
mod bait;
mod connection;
mod databases;
mod dialects;
mod dns;
mod fetch;
#[doc(hidden)]
pub mod fuzz;
mod http;
mod http2_frames;
mod journal;
mod limits;
mod link;
mod live;
mod message;
mod open_sockets;
mod policy;
mod raw;
mod relay;
mod shared;
mod stream;
mod tap;
mod tcp;
mod text_runs;
mod tls;
mod tls_records;
mod udp;
mod unclaimed;
mod websocket;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use mcp_audit_model::clock::Clock;
use mcp_audit_model::evidence::{Exchange, Traffic};
use mcp_audit_model::sockets::Sockets;
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::shorten;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::{TcpListener, UdpSocket};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::limits::Limit;
use self::open_sockets::OpenSockets;
use self::policy::Mode;
use self::shared::Shared;
use crate::world::answers::Shapes;

pub use self::authority::{Authority, Session};
pub use self::dns::Names;
pub use self::message::remove_hop_by_hop;
pub use self::policy::Policy;

/// How many refusals a failed fetch names.
const NAMED_REFUSALS: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    #[error("cannot serve the gateway's sockets: {0}")]
    Sockets(#[from] io::Error),
    #[error("cannot make the gateway's certificate authority: {0}")]
    Authority(#[from] rcgen::Error),
    #[error("{0}")]
    Policy(String),
}

/// Serves one sandbox until it is dropped.
pub struct Gateway(Arc<Shared>);

impl Gateway {
    /// Must be called inside a tokio runtime.
    pub fn start(sockets: Sockets, policy: Policy) -> Result<Self, GatewayError> {
        // Otherwise the kernel takes a byte that is sent as urgent out of the stream.
        setsockopt(&sockets.tcp, sockopt::OobInline, &true).map_err(io::Error::from)?;
        let shared = Arc::new(Shared {
            listeners: Mutex::default(),
            datagrams: UdpSocket::from_std(sockets.udp)?,
            journal: Arc::default(),
            names: Names::default(),
            authority: Authority::new()?,
            open: OpenSockets::default(),
            mode: Mutex::new(Mode::new(policy).map_err(GatewayError::Policy)?),
            clock: Mutex::default(),
            shapes: Mutex::default(),
            databases: Mutex::default(),
            logins: Mutex::default(),
            stop: CancellationToken::new(),
        });
        tcp::serve(&shared, TcpListener::from_std(sockets.tcp)?);
        shared.spawn(udp::serve(shared.clone()));
        Ok(Self(shared))
    }

    /// The certificate that the sandbox must trust.
    pub fn authority_pem(&self) -> String {
        self.0.authority.pem().to_owned()
    }

    /// The SHA-256 of the key in every host's certificate, in base64.
    pub(crate) fn key_pin(&self) -> String {
        self.0.authority.key_pin()
    }

    /// Applies from the next request on. Under a policy that cannot be set up, each gets a 502 that says why.
    pub fn set_policy(&self, policy: Policy) {
        *lock(&self.0.mode) = Mode::new(policy).unwrap_or_else(Mode::Broken);
    }

    /// Dates its answers by the sandbox's clock.
    pub(crate) fn set_clock(&self, clock: Clock) {
        *lock(&self.0.clock) = Some(clock);
    }

    pub(crate) fn set_shapes(&self, shapes: Shapes) {
        *lock(&self.0.shapes) = shapes;
    }

    pub(crate) fn set_databases(&self, databases: shared::Databases) {
        *lock(&self.0.databases) = Some(databases);
    }

    pub(crate) async fn take_row(&self) -> bool {
        databases::take_row(&self.0).await
    }

    /// Serves a port on the sandbox's loopback too.
    pub fn serve_also(&self, listener: TcpListener) {
        tcp::serve(&self.0, listener);
    }

    /// What was recorded since the last call, oldest first. Unless the gateway is busy, that is all that was sent.
    pub fn drain(&self) -> Vec<Traffic> {
        match udp::has_dropped(&self.0.datagrams) {
            Ok(false) => {}
            Ok(true) => self.0.journal.limit(Limit::DatagramQueue),
            Err(_) => self.0.journal.limit(Limit::SocketError),
        }
        self.0.journal.drain()
    }

    /// Drains it, and gives a sentence each for the first requests that it refused or could not relay.
    pub fn refusals(&self) -> Vec<String> {
        let refusals = self.drain().into_iter().filter_map(|traffic| match traffic.exchange {
            Exchange::Request(request) if matches!(request.status, 403 | 500..) => {
                let reply = request.reply.text();
                Some(format!(
                    "{} gave {} ({})",
                    request.peer.host(),
                    request.status,
                    shorten(reply.trim(), 200)
                ))
            }
            _ => None,
        });
        refusals.collect::<BTreeSet<_>>().into_iter().take(NAMED_REFUSALS).collect()
    }

    /// Whether it owes someone an answer, or has been sent something that is not recorded yet.
    pub fn is_busy(&self) -> bool {
        self.0.journal.is_busy() || self.has_unread()
    }

    fn has_unread(&self) -> bool {
        let Shared { listeners, datagrams, open, .. } = &*self.0;
        let listeners = lock(listeners);
        let queues = listeners.iter().map(|listener| listener.as_fd()).chain([datagrams.as_fd()]);
        let mut queues = Vec::from_iter(queues.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
        poll(&mut queues, PollTimeout::ZERO) != Ok(0) || open.have_unread_bytes()
    }

    /// To be called once every client has ended. After it, [`Self::drain`] gives all that they sent, or a limit.
    pub async fn finish(&self) {
        let is_behind = || self.0.journal.is_recording() || self.has_unread();
        let deadline = Instant::now() + limits::LAST_READS;
        loop {
            let (was_behind, activity) = (is_behind(), self.activity());
            sleep(limits::LAST_READS_POLL).await;
            if !was_behind && !is_behind() && self.activity() == activity {
                return;
            }
            if Instant::now() >= deadline {
                if was_behind && is_behind() {
                    self.0.journal.limit(Limit::LastReads);
                }
                return;
            }
        }
    }

    /// Goes up whenever anything is accepted, read or written.
    pub fn activity(&self) -> u64 {
        self.0.journal.activity()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}
