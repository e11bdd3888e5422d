//! The hosts that a rule names.

use std::net::IpAddr;
use std::str::FromStr;

use crate::permits::HostRule;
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
            Err(_) => self.rule.has_name(&host.trim_end_matches('.').to_ascii_lowercase()),
        }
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
