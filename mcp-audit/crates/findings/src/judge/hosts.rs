//! What kind of place a host is.

use std::net::IpAddr;

pub(super) use mcp_audit_analysis::observe::{domain, is_local};
use mcp_audit_model::manifest::{Contact, SocketKind};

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
