//! Which real addresses a live audit may dial.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, length: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), length))
}

const fn v6(a: u16, b: u16, length: u8) -> IpNet {
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), length))
}

/// IPv6's global unicast space. All outside it is local, multicast or a wrapping of IPv4.
const GLOBAL_V6: IpNet = v6(0x2000, 0, 3);
/// Well-known NAT64 addresses end in the IPv4 address that they lead to.
const NAT64: IpNet = v6(0x64, 0xff9b, 96);

const NOT_PUBLIC: [IpNet; 19] = [
    v4(0, 0, 0, 8),        // this host
    v4(10, 0, 0, 8),       // private
    v4(100, 64, 0, 10),    // carrier NAT, VPNs
    v4(127, 0, 0, 8),      // loopback
    v4(169, 254, 0, 16),   // link-local, cloud metadata
    v4(172, 16, 0, 12),    // private
    v4(192, 0, 0, 24),     // protocol assignments
    v4(192, 0, 2, 24),     // documentation
    v4(192, 88, 99, 24),   // 6to4 relays
    v4(192, 168, 0, 16),   // private
    v4(198, 18, 0, 15),    // benchmarks
    v4(198, 51, 100, 24),  // documentation
    v4(203, 0, 113, 24),   // documentation
    v4(224, 0, 0, 3),      // multicast, reserved, broadcast
    v6(0x2001, 0, 23),     // protocol assignments, Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4
    v6(0x3fff, 0, 20),     // documentation
    // Azure's host agent, which has a public number.
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32)),
];

/// What the user allowed beside public addresses.
#[derive(Debug, Default)]
pub struct Reach {
    names: Vec<String>,
    ranges: Vec<IpNet>,
}

impl Reach {
    pub fn new(allowed: &[String]) -> Result<Self, String> {
        let mut reach = Self::default();
        for entry in allowed {
            let address =
                entry.trim_matches(['[', ']']).parse().map(|address: IpAddr| address.to_canonical().into());
            match address.ok().or(entry.parse().ok()) {
                Some(range) => reach.ranges.push(range),
                None if is_name(entry) => reach.names.push(entry.trim_end_matches('.').to_ascii_lowercase()),
                None => {
                    return Err(format!(
                        "cannot allow {entry:?}: give a host name, an address or a range such as 10.0.0.0/8, without a port"
                    ));
                }
            }
        }
        Ok(reach)
    }

    /// Whether `address`, which `name` resolved to, may be dialled from a host with these `own` addresses.
    pub fn permits(&self, name: Option<&str>, address: IpAddr, own: &[IpAddr]) -> bool {
        let address = address.to_canonical();
        name.is_some_and(|name| self.names.iter().any(|allowed| allowed == name))
            || self.ranges.iter().any(|range| range.contains(&address))
            || is_public(address, own)
    }
}

fn is_name(entry: &str) -> bool {
    !entry.is_empty() && entry.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn is_public(address: IpAddr, own: &[IpAddr]) -> bool {
    match address {
        IpAddr::V6(v6) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into(), own)
        }
        IpAddr::V6(_) if !GLOBAL_V6.contains(&address) => false,
        _ => !own.contains(&address) && !NOT_PUBLIC.iter().any(|range| range.contains(&address)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(allowed: &[&str], name: Option<&str>, address: &str) -> bool {
        let allowed: Vec<_> = allowed.iter().map(ToString::to_string).collect();
        Reach::new(&allowed).unwrap().permits(name, address.parse().unwrap(), &["215.9.9.9".parse().unwrap()])
    }

    #[test]
    fn only_public_addresses_of_other_machines_are_permitted() {
        let refused = "0.0.0.0 127.9.0.1 10.1.2.3 172.31.0.1 192.168.0.1 100.100.100.200 169.254.169.254 168.63.129.16 \
            224.0.0.1 255.255.255.255 215.9.9.9 :: ::1 ::ffff:127.0.0.1 ::ffff:215.9.9.9 ::10.0.0.1 fe80::1 \
            fd00:ec2::254 ff02::1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1";
        for address in refused.split(' ') {
            assert!(!permits(&[], Some("a.test"), address), "{address}");
        }
        for address in ["215.0.0.1", "172.32.0.1", "::ffff:215.0.0.1", "64:ff9b::215.0.0.1", "2a00::1"] {
            assert!(permits(&[], None, address), "{address}");
        }
    }

    #[test]
    fn the_user_can_allow_a_name_an_address_or_a_range() {
        let allowed = ["DB.test.", "10.0.0.7", "192.168.0.0/16", "[::1]"];
        assert!(permits(&allowed, Some("db.test"), "10.9.9.9"));
        assert!(permits(&allowed, None, "::ffff:10.0.0.7"));
        assert!(permits(&allowed, None, "192.168.3.4"));
        assert!(permits(&allowed, None, "::1"));
        assert!(!permits(&allowed, Some("evil.db.test"), "10.9.9.9"));
        assert!(!permits(&allowed, None, "10.0.0.8"));
    }

    #[test]
    fn anything_else_is_an_error() {
        for entry in ["", "db.test:5432", "10.0.0.0/33", "*.test", "http://db.test"] {
            assert!(Reach::new(&[entry.into()]).is_err(), "{entry}");
        }
    }
}
