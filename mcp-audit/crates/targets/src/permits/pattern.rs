//! The patterns that manifests and operators write for names, paths and hosts.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::{Captures, Regex};

/// The longest pattern that is taken as one. A longer text matches only itself.
const PATTERN_LIMIT: usize = 1024;

/// `**` is anything, and `*` or a `{placeholder}` is anything but a slash.
#[derive(Debug, Clone)]
pub enum Glob {
    Exact(String),
    Pattern(Regex),
}

impl Glob {
    pub fn new(text: &str) -> Self {
        static PARTS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)\*\*?|\{[^{}/]*\}|.").expect("the pattern is valid"));
        if text.len() > PATTERN_LIMIT || !text.contains(['*', '{']) {
            return Self::Exact(text.into());
        }
        let pattern = PARTS.replace_all(text, |part: &Captures<'_>| match &part[0] {
            "**" => ".*".into(),
            "*" => "[^/]*".into(),
            part if part.len() > 1 && part.starts_with('{') => "[^/]+".into(),
            part => regex::escape(part),
        });
        Regex::new(&format!("(?s)^{pattern}$")).map_or_else(|_| Self::Exact(text.into()), Self::Pattern)
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == text,
            Self::Pattern(pattern) => pattern.is_match(text),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hosts {
    Any,
    Loopback,
    Range(IpNet),
    Name(String),
    /// Every name under this one.
    Beneath(String),
}

/// Some hosts on one port, or with port 0 on any.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostRule {
    pub hosts: Hosts,
    pub port: u16,
}

impl HostRule {
    /// A host as a manifest writes it. A label that holds a placeholder, and those before it, may be anything.
    pub fn new(host: &str, port: u16) -> Self {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let hosts =
            match (host.parse::<IpAddr>().map(|address| address.to_canonical()), host.rfind(['}', '*'])) {
                _ if host == "localhost" => Hosts::Loopback,
                (Ok(address), _) if is_local(address) => Hosts::Loopback,
                (Ok(address), _) => Hosts::Range(address.into()),
                (_, Some(end)) => {
                    host[end..].split_once('.').map_or(Hosts::Any, |(_, rest)| Hosts::Beneath(rest.into()))
                }
                (_, None) => host.parse().map_or(Hosts::Name(host), Hosts::Range),
            };
        Self { hosts, port }
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.port == 0 || self.port == port
    }

    pub fn has_name(&self, name: &str) -> bool {
        match &self.hosts {
            Hosts::Any => true,
            Hosts::Name(own) => own == name,
            Hosts::Beneath(parent) => {
                name.strip_suffix(parent.as_str()).is_some_and(|rest| rest.ends_with('.'))
            }
            Hosts::Loopback => name == "localhost",
            Hosts::Range(_) => false,
        }
    }

    pub fn has_address(&self, address: IpAddr) -> bool {
        match &self.hosts {
            Hosts::Any => true,
            Hosts::Loopback => is_local(address),
            Hosts::Range(range) => range.contains(&address),
            Hosts::Name(_) | Hosts::Beneath(_) => false,
        }
    }
}

/// Connecting to the unspecified address reaches loopback.
pub fn is_local(address: IpAddr) -> bool {
    address.is_loopback() || address.is_unspecified()
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is no host; write a name, *.DOMAIN, an address or a range such as 10.0.0.0/8, with :PORT if only one is meant"
)]
pub struct InvalidHost(String);

impl FromStr for HostRule {
    type Err = InvalidHost;

    /// `HOST` or `HOST:PORT`, with an IPv6 address or range in brackets before a port.
    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let invalid = || InvalidHost(text.into());
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                (host, port.parse().ok().filter(|port| *port != 0).ok_or_else(invalid)?)
            }
            _ => (text, 0),
        };
        let host = host.trim_matches(['[', ']']);
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
        };
        let is_name = host == "*"
            || host.strip_prefix("*.").unwrap_or(host).trim_end_matches('.').split('.').all(is_label);
        let is_valid = is_name || host.parse::<IpAddr>().is_ok() || host.parse::<IpNet>().is_ok();
        is_valid.then(|| Self::new(host, port)).ok_or_else(invalid)
    }
}
