//! Hosts that are safe to write into another tool's configuration.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use mcp_audit_model::manifest::spelling::address;

/// The port of a host that the user gives without one.
const HTTPS: u16 = 443;

/// A plain name or address, which holds no wildcard, space or other syntax of a proxy's, and a port.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "write a host as a full name or an address, with a port if it is not 443, such as api.example.com:8443"
)]
pub struct InvalidEndpoint;

impl Endpoint {
    pub(super) fn new(host: &str, port: u16) -> Option<Self> {
        let is_label = |label: &str| {
            label.starts_with(|c: char| c.is_ascii_alphanumeric())
                && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        };
        let is_name = host.contains('.') && host.split('.').all(is_label);
        let valid = port != 0 && (is_name || host == "localhost" || host.parse::<IpAddr>().is_ok());
        valid.then(|| Self { host: host.to_ascii_lowercase(), port })
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

impl FromStr for Endpoint {
    type Err = InvalidEndpoint;

    fn from_str(text: &str) -> Result<Self, InvalidEndpoint> {
        let with_port = || {
            let (host, port) = text.rsplit_once(':')?;
            Self::new(host.trim_matches(['[', ']']), port.parse().ok()?)
        };
        Self::new(text, HTTPS).or_else(with_port).ok_or(InvalidEndpoint)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&address(&self.host, self.port))
    }
}
