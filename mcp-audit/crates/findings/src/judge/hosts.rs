//! What kind of place a host is.

use std::net::IpAddr;

use mcp_audit_model::layout::HOST_NAME;
use mcp_audit_model::manifest::{Contact, SocketKind};

/// Public suffixes whose subdomains all belong to one company's API, not to its customers.
const ONE_OPERATOR: &[&str] = &["googleapis.com", "githubusercontent.com"];

/// Whether a host is the machine itself.
pub(super) fn is_local(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost") || host == HOST_NAME,
    }
}

pub(super) fn is_outbound(contact: &Contact) -> bool {
    contact.transport != SocketKind::Unix && !is_local(&contact.host)
}

/// Whether a host is an address that leads beyond the local network. Documentation ranges count as such.
pub(super) fn is_public_address(host: &str) -> bool {
    let Ok(address) = host.parse::<IpAddr>() else { return false };
    let nearby = match address.to_canonical() {
        IpAddr::V4(v4) => {
            let carrier_shared = v4.octets()[0] == 100 && v4.octets()[1] & 0xc0 == 64;
            v4.is_private() || v4.is_link_local() || v4.is_broadcast() || carrier_shared
        }
        IpAddr::V6(v6) => v6.is_unique_local() || v6.is_unicast_link_local(),
    };
    !(nearby || address.is_multicast() || is_local(host))
}

/// The registrable domain, or the host itself if it has none.
pub(super) fn domain(host: &str) -> &str {
    if host.parse::<IpAddr>().is_ok() {
        return host;
    }
    let suffix = psl::suffix_str(host).filter(|suffix| ONE_OPERATOR.contains(suffix));
    suffix.or_else(|| psl::domain_str(host)).unwrap_or(host)
}
