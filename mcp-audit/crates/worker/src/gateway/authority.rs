//! The certificate authority, which lives as long as one gateway, and what a TLS client asks of it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use mcp_audit_model::evidence::Peer;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::ClientHello;

const BACKDATED: SignedDuration = SignedDuration::from_hours(48);
/// Beyond any date that the sandbox's clock reaches.
const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 365 * 24);
pub(super) const WEB_PROTOCOLS: [&[u8]; 2] = [b"h2", b"http/1.1"];

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    /// One key serves every host.
    host_key: KeyPair,
    /// The hosts for which a client has sent something after seeing our certificate.
    pub(super) trusted_for: Mutex<HashSet<String>>,
}

/// What a client asked for in its hello.
#[derive(Debug, Clone, Default)]
pub struct Session {
    pub server_name: Option<String>,
    /// The application protocol agreed on.
    pub protocol: Option<Vec<u8>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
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

    pub fn pem(&self) -> &str {
        &self.pem
    }

    pub(super) fn key_pin(&self) -> String {
        let key = rcgen::PublicKeyData::subject_public_key_info(&self.host_key);
        data_encoding::BASE64.encode(ring::digest::digest(&ring::digest::SHA256, &key).as_ref())
    }

    pub fn configure(
        &self,
        peer: &Peer,
        session: &Session,
    ) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let names = [session.server_name.clone(), peer.name.clone(), Some(peer.address.ip().to_string())];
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
    pub fn asked_in(hello: &ClientHello) -> Self {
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
