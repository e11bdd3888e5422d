//! Reaches the real destinations that `--network live` permits.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use mcp_audit_model::evidence::Peer;
use mcp_audit_model::reach::Reach;
use mcp_audit_model::settings::Live;
use mcp_audit_model::sync::lock;
use mcp_audit_model::text::{explain, printable};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::authority::Session;
use super::limits;
use super::stream::Stream;

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Relay {
    reach: Reach,
    roots: Arc<RootCertStore>,
    /// The hosts whose failure the user has been told of.
    reported: Mutex<HashSet<String>>,
}

impl Relay {
    pub(super) fn new(live: &Live) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for certificate in
            live.certificates.iter().flat_map(|pem| CertificateDer::pem_slice_iter(pem.as_bytes()))
        {
            let certificate =
                certificate.map_err(|error| format!("an extra certificate is not valid PEM: {error}"))?;
            roots.add_parsable_certificates([certificate]);
        }
        Ok(Self {
            reach: Reach::new(&live.allow_private)?,
            roots: Arc::new(roots),
            reported: Mutex::default(),
        })
    }

    pub(super) fn report(&self, peer: &Peer, error: &Failure) -> String {
        let message =
            format!("cannot relay to {}:{}: {}", peer.host(), peer.address.port(), explain(&**error));
        let mut reported = lock(&self.reported);
        if reported.len() < limits::WARNINGS && reported.insert(peer.host()) {
            log::warn!("{}", printable(&message));
        }
        message
    }

    /// Connects to the peer as the client did, and says whether TLS agreed on HTTP/2.
    pub(super) async fn dial(
        &self,
        peer: &Peer,
        session: Option<&Session>,
        protocols: Vec<Vec<u8>>,
    ) -> Result<(Stream, bool), Failure> {
        let socket = self.connect(peer).await?;
        socket.set_nodelay(true)?;
        let Some(session) = session else { return Ok((Box::new(socket), false)) };
        #[allow(
            deprecated,
            reason = "rustls deprecates its ring provider, and the other one is a large C build"
        )]
        let mut config =
            ClientConfig::builder().with_root_certificates(self.roots.clone()).with_no_client_auth();
        config.alpn_protocols = protocols;
        let name = ServerName::try_from(session.server_name.clone().unwrap_or_else(|| peer.host()))?;
        let secured =
            timeout(limits::CONNECT, TlsConnector::from(Arc::new(config)).connect(name, socket)).await??;
        let is_http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(secured), is_http2))
    }

    /// Resolves the name once, and dials only the very addresses that were checked.
    async fn connect(&self, peer: &Peer) -> Result<TcpStream, Failure> {
        let addresses: Vec<SocketAddr> = match peer.name.as_deref() {
            Some(name) => timeout(limits::CONNECT, tokio::net::lookup_host((name, peer.address.port())))
                .await??
                .collect(),
            None => vec![peer.address],
        };
        let own = own_addresses()?;
        let permitted =
            addresses.iter().filter(|address| self.reach.permits(peer.name.as_deref(), address.ip(), &own));
        let mut failure = Failure::from("it is not a public address, and --allow-private does not name it");
        for address in permitted.take(limits::ADDRESSES) {
            match timeout(limits::CONNECT, TcpStream::connect(address)).await {
                Ok(Ok(socket)) => return Ok(socket),
                Ok(Err(error)) => failure = error.into(),
                Err(_) => failure = format!("no connection within {} s", limits::CONNECT.as_secs()).into(),
            }
        }
        Err(failure)
    }
}

fn own_addresses() -> nix::Result<Vec<IpAddr>> {
    let addresses = nix::ifaddrs::getifaddrs()?.filter_map(|interface| interface.address);
    Ok(addresses
        .filter_map(|own| {
            own.as_sockaddr_in().map(|v4| v4.ip().into()).or(own.as_sockaddr_in6().map(|v6| v6.ip().into()))
        })
        .collect())
}
