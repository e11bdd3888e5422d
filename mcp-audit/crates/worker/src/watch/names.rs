//! Which names a container's addresses stand for, and whose word is taken for it.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use mcp_audit_model::watch::Permits;
use mcp_audit_targets::watch::messages::RunStart;
use mcp_audit_targets::watch::{HostRule, Hosts};

use super::approval::Approval;

/// Where Docker's own resolver answers on a user-defined network.
const EMBEDDED_RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 11));
const LOOPBACK: [&str; 4] = ["127.0.0.0/8", "0.0.0.0/32", "::1/128", "::/128"];
pub(super) const DNS_PORT: u16 = 53;
/// At least this many of the latest addresses are remembered, and at most twice as many.
const ADDRESS_LIMIT: usize = 2048;
const NAMES_OF_AN_ADDRESS: usize = 8;
/// How many name servers and search domains count.
const RESOLVER_LIMIT: usize = 8;

#[derive(Default)]
pub(super) struct Names {
    /// Those that it was given.
    resolvers: Vec<IpAddr>,
    distrusts_loopback: bool,
    /// What an earlier agent saw approved names stand for. A port of 0 is any.
    pub inherited: HashSet<SocketAddr>,
    search: Vec<String>,
    /// The entries of its `hosts` file.
    fixed: Vec<(IpAddr, String)>,
    /// Each address's names, the latest first.
    recent: HashMap<IpAddr, Vec<String>>,
    older: HashMap<IpAddr, Vec<String>>,
}

impl Names {
    pub(super) fn new(start: &RunStart) -> Self {
        let mut names = Self::parse(&start.resolv_conf, &start.hosts);
        names.resolvers.extend((!start.container.is_cgroup()).then_some(EMBEDDED_RESOLVER));
        names
    }

    /// A server may bring a name server of its own, if that is approved.
    fn resolvers(&self, approval: &Approval) -> impl Iterator<Item = IpAddr> {
        let approved = approval.hosts().filter_map(|rule| match rule.hosts {
            Hosts::Range(range) if rule.port == DNS_PORT && range.prefix_len() == range.max_prefix_len() => {
                Some(range.addr())
            }
            _ => None,
        });
        self.resolvers.iter().copied().chain(approved)
    }

    fn parse(resolv_conf: &str, hosts: &str) -> Self {
        let lines = |text: &str| -> Vec<Vec<String>> {
            let words = |line: &str| {
                line.split_whitespace().map(|word| word.trim_end_matches('.').to_ascii_lowercase()).collect()
            };
            text.lines().map(|line| words(line.split('#').next().unwrap_or_default())).collect()
        };
        let mut names = Self::default();
        for line in lines(resolv_conf) {
            match line.split_first() {
                Some((key, values)) if key == "nameserver" => {
                    names.resolvers.extend(values.first().and_then(|text| address(text)))
                }
                Some((key, values)) if key == "search" || key == "domain" => names.search = values.to_vec(),
                _ => {}
            }
        }
        names.search.retain(|domain| !domain.is_empty());
        names.search.truncate(RESOLVER_LIMIT);
        names.resolvers.truncate(RESOLVER_LIMIT);
        for line in lines(hosts) {
            if let Some(address) = line.first().and_then(|text| address(text)) {
                names.fixed.extend(line.into_iter().skip(1).map(|name| (address, name)));
            }
        }
        names
    }

    pub(super) fn believes(&self, resolver: IpAddr, approval: &Approval) -> bool {
        !(self.distrusts_loopback && resolver.is_loopback())
            && self.resolvers(approval).any(|it| it == resolver)
    }

    /// For a container that has opened the DNS port, and so could answer itself.
    pub(super) fn distrust_loopback(&mut self) {
        self.distrusts_loopback = true;
    }

    pub(super) fn is_inherited(&self, to: SocketAddr) -> bool {
        [to.port(), 0].iter().any(|port| self.inherited.contains(&SocketAddr::new(to.ip(), *port)))
    }

    /// Every address that it has been given for an approved name, with each port.
    pub(super) fn admitted(&self, approval: &Approval) -> Vec<(IpAddr, u16)> {
        let mut admitted: Vec<_> = self.inherited.iter().map(|to| (to.ip(), to.port())).collect();
        for (address, names) in self.older.iter().chain(&self.recent) {
            admitted.extend(
                names
                    .iter()
                    .flat_map(|name| self.approved_ports(name, approval))
                    .map(|port| (*address, port)),
            );
        }
        admitted
    }

    pub(super) fn learn(&mut self, address: IpAddr, name: &str) {
        if self.recent.len() >= ADDRESS_LIMIT && !self.recent.contains_key(&address) {
            self.older = std::mem::take(&mut self.recent);
        }
        let names =
            self.recent.entry(address).or_insert_with(|| self.older.remove(&address).unwrap_or_default());
        names.retain(|known| known != name);
        names.insert(0, name.into());
        names.truncate(NAMES_OF_AN_ADDRESS);
    }

    /// An address's names, the likeliest first.
    pub(super) fn of(&self, address: IpAddr) -> impl Iterator<Item = &str> {
        let answered = self.recent.get(&address).or_else(|| self.older.get(&address)).into_iter().flatten();
        answered
            .chain(self.fixed.iter().filter(move |(own, _)| *own == address).map(|(_, name)| name))
            .map(String::as_str)
    }

    /// The name that the program may have asked for, before its resolver added a search domain.
    pub(super) fn as_asked<'n>(&self, name: &'n str) -> &'n str {
        let stems =
            self.search.iter().filter_map(|domain| name.strip_suffix(domain.as_str())?.strip_suffix('.'));
        stems.min_by_key(|stem| stem.len()).unwrap_or(name)
    }

    /// The ports on which a name is approved, where 0 is any.
    pub(super) fn approved_ports<'a>(
        &self,
        name: &'a str,
        approval: &'a Approval,
    ) -> impl Iterator<Item = u16> + use<'a> {
        let asked = self.as_asked(name);
        approval.hosts().filter(move |rule| rule.has_name(name) || rule.has_name(asked)).map(|rule| rule.port)
    }

    /// The same rules, as the kernel takes them.
    pub(super) fn permits(&self, approval: &Approval) -> Permits {
        let mut permits = Permits { resolvers: self.resolvers(approval).collect(), ..Permits::default() };
        for rule @ HostRule { hosts, port } in approval.hosts() {
            let (ranges, name): (&[&str], _) = match hosts {
                Hosts::Any => (&["::/0"], None),
                Hosts::Loopback => (&LOOPBACK, None),
                Hosts::Range(range) => (&[&range.to_string()], None),
                Hosts::Name(name) => (&[], Some(name.clone())),
                Hosts::Beneath(parent) => (&[], Some(format!("*.{parent}"))),
            };
            permits.ranges.extend(ranges.iter().filter_map(|range| Some((range.parse().ok()?, *port))));
            if let Some(name) = name {
                permits.names.extend(self.search.iter().map(|domain| (format!("{name}.{domain}"), *port)));
                permits.names.push((name, *port));
                let fixed = self.fixed.iter().filter(|(_, name)| rule.has_name(name));
                permits.ranges.extend(fixed.map(|(address, _)| ((*address).into(), *port)));
            }
        }
        permits
    }
}

/// Without the zone of a link-local address.
fn address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok().map(|address: IpAddr| address.to_canonical())
}
