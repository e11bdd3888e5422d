//! The jail's whole network: names that lead to us, and connections that we make in the server's place.

mod answer;
mod callbacks;
mod upstream;
mod web;

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use mcp_audit_model::evidence::{OWN_ADDRESSES, RESOLVER};
use mcp_audit_model::sockets::Sockets;
use mcp_audit_model::sync::lock;
use mcp_audit_worker::gateway::{Authority, Names};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use self::upstream::Upstream;
use self::web::Web;
use crate::grants::Destination;
use crate::guard::Guard;
use crate::jail::{Attempt, Jail, Verdict};

/// Places that we listen at. The oldest makes room, and is opened again when it is next wanted.
const LISTENER_LIMIT: usize = 128;
/// Open connections. More wait their turn.
const CONNECTION_LIMIT: usize = 256;
const RETRY: Duration = Duration::from_millis(50);
/// Where Debian and Fedora keep the authorities that the system trusts.
const SYSTEM_STORES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/// One thread is enough for one server, and answers soonest.
pub(crate) fn event_loop() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

pub(crate) struct Network {
    jail: Arc<Jail>,
    web: Arc<Web>,
    names: Names,
    /// The ports that the server has listened on.
    own_ports: Mutex<HashSet<u16>>,
    listeners: Mutex<VecDeque<AbortHandle>>,
    room: Arc<Semaphore>,
    tokio: Handle,
}

impl Network {
    /// Must be called inside a tokio runtime.
    pub(crate) fn start(guard: Arc<Guard>, jail: Arc<Jail>, sockets: Sockets) -> Result<Arc<Self>> {
        let web = Web { upstream: Upstream::new(&guard), authority: Authority::new()?, guard };
        let network = Arc::new(Self {
            jail,
            web: Arc::new(web),
            names: Names::default(),
            own_ports: Mutex::default(),
            listeners: Mutex::default(),
            room: Arc::new(Semaphore::new(CONNECTION_LIMIT)),
            tokio: Handle::current(),
        });
        tokio::spawn(network.clone().answer_names(UdpSocket::from_std(sockets.udp)?));
        Ok(network)
    }

    /// What the server must trust: us, and the system's authorities if a connection may pass us unread.
    pub(crate) fn certificates(&self) -> String {
        let guard = &self.web.guard;
        let mut certificates = self.web.authority.pem().to_owned();
        if guard.dry_run || guard.grants.hosts.iter().any(|grant| !grant.is_web) {
            let chosen = std::env::var("SSL_CERT_FILE").ok();
            let mut stores = chosen.as_deref().into_iter().chain(SYSTEM_STORES);
            certificates.extend(stores.find_map(|path| std::fs::read_to_string(path).ok()));
        }
        certificates
    }

    /// Every name gets an address of ours, and no question goes any further.
    async fn answer_names(self: Arc<Self>, socket: UdpSocket) {
        let mut question = [0; 4096];
        loop {
            match socket.recv_from(&mut question).await {
                Ok((length, asker)) if let Some(reply) = self.names.reply(&question[..length]) => {
                    // A reply that is lost is asked for again.
                    let _ = socket.send_to(&reply, asker).await;
                }
                Ok(_) => {}
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    fn destination(&self, dialled: SocketAddr) -> Destination {
        let address = dialled.ip().to_canonical();
        Destination { name: self.names.name_at(address), address, port: dialled.port() }
    }

    pub(crate) fn judge(&self, attempt: &Attempt) -> Verdict {
        match *attempt {
            Attempt::Connect(place) => return self.on_connect(place),
            Attempt::Listen(place) => self.on_listen(place),
            Attempt::Run { .. } => {}
        }
        Verdict::Pass
    }

    fn on_connect(&self, dialled: SocketAddr) -> Verdict {
        let (guard, place) = (&self.web.guard, self.destination(dialled));
        let is_inside = place.address.is_loopback() || OWN_ADDRESSES.contains(&place.address);
        // It may be waiting for a child of its own to listen.
        let is_own = lock(&self.own_ports).contains(&place.port) || guard.grants.ports.contains(&place.port);
        match () {
            () if (is_inside && is_own) || place.address == RESOLVER => Verdict::Pass,
            () if guard.admit(&place).is_ok() => Verdict::Serve,
            () => Verdict::Refuse,
        }
    }

    /// The server may always listen. Only on an approved port can this machine's programs reach it.
    fn on_listen(&self, place: SocketAddr) {
        let (guard, port) = (&self.web.guard, place.port());
        lock(&self.own_ports).insert(port);
        let is_approved = [port, 0].iter().any(|port| guard.grants.ports.contains(port));
        let what = format!("to let this machine's programs reach its port {port}");
        if is_approved || guard.refuse(&what, "--allow-port", &port.to_string()).is_ok() {
            let _inside = self.tokio.enter();
            callbacks::forward(place, &self.jail, guard, &self.room);
        }
    }

    pub(crate) fn serve(self: &Arc<Self>, listener: std::net::TcpListener) {
        let mut listeners = lock(&self.listeners);
        listeners.push_back(self.tokio.spawn(self.clone().accept(listener)).abort_handle());
        if listeners.len() > LISTENER_LIMIT {
            listeners.pop_front().inspect(|oldest| oldest.abort());
        }
    }

    async fn accept(self: Arc<Self>, listener: std::net::TcpListener) -> io::Result<()> {
        let listener = TcpListener::from_std(listener)?;
        let place = self.destination(listener.local_addr()?);
        loop {
            let Ok((client, _)) = listener.accept().await else {
                tokio::time::sleep(RETRY).await;
                continue;
            };
            let turn = self.room.clone().acquire_owned().await;
            let connection = relay(self.web.clone(), place.clone(), client);
            tokio::spawn(async move { (connection.await, turn) });
        }
    }
}

/// Here is the guard, since a server can reach a listener without asking.
async fn relay(web: Arc<Web>, place: Destination, mut client: TcpStream) -> io::Result<()> {
    let guard = &web.guard;
    let grants = guard.admit(&place).map_err(io::Error::other)?;
    client.set_nodelay(true)?;
    let is_named = grants.iter().any(|grant| !grant.is_open());
    let seen = grants.iter().filter(|it| it.is_open() != is_named && it.seen_as.is_some());
    let is_read = seen.map(|it| it.is_web).max().unwrap_or(place.is_on_a_web_port());
    if is_read || guard.secrets.go_to(&place) {
        return web.serve(place, client).await;
    }
    let dialled = web.upstream.dial(&place).await;
    let mut host =
        dialled.inspect_err(|error| drop(guard.tell(&format!("cannot reach {place}: {error}"))))?;
    tokio::io::copy_bidirectional(&mut client, &mut host).await.map(drop)
}
