//! The hosts that a rule names.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use crate::permits::{Glob, HostRule, Hosts};
use crate::target::error::{InputError, Result, mention};

/// What a manifest writes in place of the host of the user's own registry.
const REGISTRIES: [&str; 2] = ["$NPM_REGISTRY", "$PYPI_INDEX"];

/// A name, `*.DOMAIN`, an address or a range, with a port or without.
#[derive(Debug, Clone, PartialEq)]
pub struct HostPattern {
    pub text: String,
    rule: HostRule,
}

impl HostPattern {
    /// Whether it names this host of a manifest, on whichever port.
    pub fn has_host(&self, host: &str) -> bool {
        match host.parse::<IpAddr>() {
            Ok(address) => self.rule.has_address(address.to_canonical()),
            // A manifest writes every loopback address so.
            Err(_) if host == "localhost" => [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
                .into_iter()
                .any(|it| self.rule.has_address(it)),
            Err(_) => self.rule.has_name(&host.trim_end_matches('.').to_ascii_lowercase()),
        }
    }

    /// The same, or it names a host that the manifest would write so, as `{id}.t.example`.
    pub fn may_have_host(&self, host: &str) -> bool {
        let is_folded = host.contains('{') && host.rsplit('.').next().is_some_and(|last| !last.contains('{'));
        self.has_host(host)
            || (is_folded && matches!(&self.rule.hosts, Hosts::Name(name) if Glob::new(host).matches(name)))
    }

    /// Port 0 stands for a look-up, which only a pattern without a port has.
    pub fn has_port(&self, port: u16) -> bool {
        self.rule.has_port(port)
    }
}

impl FromStr for HostPattern {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self> {
        let rule = if REGISTRIES.contains(&text) { Ok(HostRule::new(text, 0)) } else { text.parse() };
        let cure = "write a name, *.DOMAIN, an address or a range such as 10.0.0.0/8, with no scheme or path";
        let rule = rule.map_err(|_| InputError::new(format!("{} is not a host; {cure}", mention(text))))?;
        Ok(Self { text: text.into(), rule })
    }
}
