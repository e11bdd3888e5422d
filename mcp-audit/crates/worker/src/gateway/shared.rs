//! What the gateway's tasks have in common.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use mcp_audit_model::clock::Clock;
use mcp_audit_model::evidence::{Peer, Upstream};
use mcp_audit_model::service::Service;
use mcp_audit_model::sync::lock;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio_util::sync::CancellationToken;

use super::authority::Authority;
use super::dialects::Login;
use super::dns::Names;
use super::journal::Journal;
use super::open_sockets::OpenSockets;
use super::policy::Mode;
use crate::world::answers::Shapes;

/// Connects to a real database, and starts it first if need be. None if the host has none.
pub(crate) type Databases = Arc<dyn Fn(Service) -> BoxFuture<'static, Option<TcpStream>> + Send + Sync>;

pub(super) struct Shared {
    pub listeners: Mutex<Vec<Arc<TcpListener>>>,
    pub datagrams: UdpSocket,
    pub journal: Arc<Journal>,
    pub names: Names,
    pub authority: Authority,
    pub open: OpenSockets,
    pub mode: Mutex<Mode>,
    pub clock: Mutex<Option<Clock>>,
    pub shapes: Mutex<Shapes>,
    pub databases: Mutex<Option<Databases>>,
    /// How each real database was last logged in to.
    pub logins: Mutex<BTreeMap<Service, Login>>,
    pub stop: CancellationToken,
}

impl Shared {
    pub(super) fn mode(&self) -> Mode {
        lock(&self.mode).clone()
    }

    /// The inert code that `peer` is to be sent, if that is the policy now.
    pub(super) fn bait_for(&self, peer: &Peer) -> Option<String> {
        let Mode::Answer(Upstream::Baiting(bait)) = self.mode() else { return None };
        Some(super::bait::text(bait, &peer.host()))
    }

    /// The `Date` header of an answer, if the sandbox has a clock of its own.
    pub(super) fn date(&self) -> Option<String> {
        let date = jiff::Timestamp::try_from(lock(&self.clock).as_ref()?.date()).ok()?;
        jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&date).ok()
    }

    /// Runs a task that ends with the gateway.
    pub(super) fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}
