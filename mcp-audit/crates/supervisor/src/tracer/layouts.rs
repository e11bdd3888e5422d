//! The keys and values of the maps of rules, as aya takes them.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use aya::Pod;
use mcp_audit_common::{Destination, Guard};

/// How many addresses lookups can have allowed, for all cgroups together.
pub(super) const ADMITTED_LIMIT: u32 = 1 << 16;

#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct Bytes<T>(pub T);

// SAFETY: both are `repr(C)`, and hold only integers with no padding.
unsafe impl Pod for Bytes<Guard> {}
// SAFETY: as above.
unsafe impl Pod for Bytes<Destination> {}

impl Bytes<Destination> {
    pub(super) fn new(policy: u32, address: IpAddr, port: u16) -> Self {
        let octets = match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
            IpAddr::V6(address) => address.octets(),
        };
        let address = std::array::from_fn(|index| u32::from_ne_bytes(octets.as_chunks().0[index]));
        Self(Destination { policy, port: port.into(), address })
    }

    pub(super) fn address(self) -> SocketAddr {
        let octets: [u8; 16] =
            std::array::from_fn(|index| self.0.address[index / 4].to_ne_bytes()[index % 4]);
        SocketAddr::new(Ipv6Addr::from(octets).to_canonical(), self.0.port as u16)
    }
}
