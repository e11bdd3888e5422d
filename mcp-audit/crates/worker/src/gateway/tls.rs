//! Ends TLS under an authority that lives as long as one gateway.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mcp_audit_model::evidence::Exchange;
use mcp_audit_model::sync::lock;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{Acceptor, ClientHello};
use rustls::{AlertDescription, ServerConfig};
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;

use super::connection::{Link, Stream, read, replay};
use super::limits;
use super::unclaimed::Unclaimed;

const BACKDATED: SignedDuration = SignedDuration::from_hours(48);
const LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);
const WEB_PROTOCOLS: [&[u8]; 2] = [b"h2", b"http/1.1"];

pub(super) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    /// One key serves every host.
    host_key: KeyPair,
    /// The hosts for which a client has sent something after seeing our certificate.
    trusted_for: Mutex<HashSet<String>>,
}

/// What a client asked for in its hello.
#[derive(Debug, Clone, Default)]
pub(super) struct Session {
    pub server_name: Option<String>,
    /// The application protocol agreed on.
    pub protocol: Option<Vec<u8>>,
}

impl Authority {
    pub(super) fn new() -> Result<Self, rcgen::Error> {
        let mut params = described(&format!("Root CA {:08X}", rand::random::<u32>()), [])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate()?;
        let pem = params.self_signed(&key)?.pem();
        Ok(Self {
            issuer: Issuer::new(params, key),
            pem,
            host_key: KeyPair::generate()?,
            trusted_for: Mutex::default(),
        })
    }

    pub(super) fn pem(&self) -> &str {
        &self.pem
    }

    fn configure(&self, link: &Link, session: &Session) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let names =
            [session.server_name.clone(), link.peer.name.clone(), Some(link.peer.address.ip().to_string())];
        let names: BTreeSet<_> = names.into_iter().flatten().filter(|name| name.is_ascii()).collect();
        let mut params = described("Server", names)?;
        // Strict verifiers, such as Python's since 3.13, want key identifiers and usages.
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = params.signed_by(&self.host_key, &self.issuer)?.der().clone();
        let key = PrivatePkcs8KeyDer::from(self.host_key.serialize_der());
        #[allow(
            deprecated,
            reason = "rustls deprecates its ring provider, and the other one is a large C build"
        )]
        let mut config =
            ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key.into())?;
        config.alpn_protocols.extend(session.protocol.clone());
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn described(
    subject: &str,
    names: impl IntoIterator<Item = String>,
) -> Result<CertificateParams, rcgen::Error> {
    let day = |time: Timestamp| {
        let date = time.to_zoned(TimeZone::UTC).date();
        rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
    };
    let mut params = CertificateParams::new(Vec::from_iter(names))?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.serial_number = Some(rand::random::<u64>().into());
    params.not_before = day(Timestamp::now() - BACKDATED);
    params.not_after = day(Timestamp::now() + LIFETIME);
    Ok(params)
}

impl Session {
    fn asked_in(hello: &ClientHello) -> Self {
        let offered: Vec<_> = hello.alpn().into_iter().flatten().collect();
        let protocol = WEB_PROTOCOLS.iter().find(|protocol| offered.contains(protocol)).or(offered.first());
        Self {
            server_name: hello.server_name().map(str::to_owned),
            protocol: protocol.map(|name| name.to_vec()),
        }
    }

    pub(super) fn is_web(&self) -> bool {
        self.protocol.as_deref().is_some_and(|protocol| WEB_PROTOCOLS.contains(&protocol))
    }
}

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
    let config = link
        .shared
        .authority
        .configure(link, &session)
        .map_err(|error| io::Error::other(error.to_string()))?;
    Ok((session, Box::new(start.into_stream(Arc::new(config)).await?)))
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
