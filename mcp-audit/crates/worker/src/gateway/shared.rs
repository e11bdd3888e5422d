//! What the gateway's tasks have in common.

use std::sync::{Arc, Mutex};

use mcp_audit_model::sync::lock;
use tokio::net::{TcpListener, UdpSocket};
use tokio_util::sync::CancellationToken;

use super::authority::Authority;
use super::dns::Names;
use super::journal::Journal;
use super::open_sockets::OpenSockets;
use super::policy::Mode;

pub(super) struct Shared {
    pub listener: TcpListener,
    pub datagrams: UdpSocket,
    pub journal: Arc<Journal>,
    pub names: Names,
    pub authority: Authority,
    pub open: OpenSockets,
    pub mode: Mutex<Mode>,
    pub stop: CancellationToken,
}

impl Shared {
    pub(super) fn mode(&self) -> Mode {
        lock(&self.mode).clone()
    }

    /// Runs a task that ends with the gateway.
    pub(super) fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}
