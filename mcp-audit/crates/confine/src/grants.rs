//! The hosts that one server may reach and the ports that it may open: its manifest, read with the user's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use mcp_audit_model::manifest::spelling::address;
use mcp_audit_model::manifest::{Finding, Phase, Severity, SocketKind};
use mcp_audit_targets::permits::{Condemned, HostRule, Hosts, Permit, Permits, hosts_set_by, setting_values};

use crate::calls::Moment;
use crate::options::Options;

const WEB_PORTS: [u16; 2] = [80, 443];

/// Where a server means to connect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Destination {
    /// The name that it looked up, if it did.
    pub name: Option<String>,
    pub address: IpAddr,
    pub port: u16,
}

impl Destination {
    pub(crate) fn host(&self) -> String {
        let bare = || if self.address.is_loopback() { "localhost".into() } else { self.address.to_string() };
        self.name.clone().unwrap_or_else(bare)
    }

    pub(crate) fn is_under(&self, rule: &HostRule) -> bool {
        rule.has_port(self.port)
            && self.name.as_ref().map_or_else(|| rule.has_address(self.address), |name| rule.has_name(name))
    }

    pub(crate) fn is_on_a_web_port(&self) -> bool {
        WEB_PORTS.contains(&self.port)
    }
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&address(&self.host(), self.port))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Grant {
    pub rule: HostRule,
    pub phases: BTreeSet<Phase>,
    /// The host as the manifest writes it. Absent if the user allowed it.
    pub seen_as: Option<String>,
    /// Whether the audit saw HTTP spoken to it, so that nothing else is.
    pub is_web: bool,
    /// Whether the user's own setting names it with `http://`.
    pub is_plain: bool,
}

impl Grant {
    /// Whether it stands for whatever a tool is asked for.
    pub(crate) fn is_open(&self) -> bool {
        self.rule.hosts == Hosts::Any
    }
}

pub(crate) struct Grants {
    pub hosts: Vec<Grant>,
    /// The ports that it was seen to listen on, and the user's. 0 is any that the kernel chooses.
    pub ports: BTreeSet<u16>,
}

impl Grants {
    pub(crate) fn new(permits: Permits<'_>, options: &Options) -> Self {
        // A flaw is the maintainer's mistake, and says nothing against the host that it was shown on.
        let is_grave = |finding: &&Finding| finding.severity >= Severity::High && finding.flaw.is_none();
        let condemned = Condemned::by(permits.manifest().findings.iter().filter(is_grave));
        let facts = || permits.phases().map(|(_, facts)| facts);
        let listening = facts().flat_map(|it| &it.listening).filter(|it| it.transport == SocketKind::Tcp);
        let ports: BTreeSet<_> = listening.map(|contact| contact.port).collect();
        let requests = facts().flat_map(|it| &it.requests).filter(|request| request.method != "SMTP");
        let web: BTreeSet<_> = requests.map(|request| &request.host).collect();

        let mut seen = BTreeMap::<_, BTreeMap<_, (Permit<'_>, BTreeSet<Phase>)>>::new();
        for permit in permits.contacts().filter(|it| it.contact.transport == SocketKind::Tcp) {
            let (contact, phase) = (permit.contact, permit.phase);
            if condemned.against(&contact.host, phase).is_none() {
                let way = seen.entry(&contact.host).or_default().entry((contact.port, &contact.origin));
                way.or_insert((permit, BTreeSet::new())).1.insert(phase.clone());
            }
        }
        let values = |name: &str| setting_values(name, options.args.iter().map(String::as_str), &options.env);
        // A port that the audit made up says nothing of the one that the server takes when it is given none.
        let learnt = &permits.manifest().conditions.learnt;
        let has_invented_port = learnt.iter().any(|name| name.ends_with("_PORT") || name.ends_with("-port"));
        let mut hosts = Vec::new();
        for (host, ways) in seen {
            let has_one_port = ways.keys().map(|(port, _)| port).collect::<BTreeSet<_>>().len() == 1;
            for (Permit { contact, rule, is_invented, .. }, phases) in ways.into_values() {
                let setting = contact.origin.setting.as_deref();
                let port = if has_invented_port { 0 } else { contact.port };
                let set = setting.map(|name| hosts_set_by(name, port, values)).unwrap_or_default();
                let is_its_own =
                    rule.hosts == Hosts::Loopback && (rule.port == 0 || ports.contains(&rule.port));
                let fixed = (set.is_empty() && !is_invented && !is_its_own).then_some(rule);
                let is_plain =
                    setting.is_some_and(|name| values(name).iter().any(|it| it.starts_with("http://")));
                let is_web = web.contains(host) && (has_one_port || WEB_PORTS.contains(&contact.port));
                let seen_as = Some(host.clone());
                hosts.extend(set.into_iter().chain(fixed).map(|rule| Grant {
                    rule,
                    phases: phases.clone(),
                    seen_as: seen_as.clone(),
                    is_web,
                    is_plain,
                }));
            }
        }
        hosts.extend(options.allowed.hosts.iter().map(|allowed| Grant {
            rule: allowed.rule.clone(),
            phases: [allowed.tool.clone().map_or(Phase::Background, Phase::Tool)].into(),
            seen_as: None,
            is_web: false,
            is_plain: false,
        }));
        Self { hosts, ports: ports.into_iter().chain(options.allowed.ports.iter().copied()).collect() }
    }

    /// Where the manifest has a placeholder such as `$NPM_REGISTRY`, the user's own registries are meant.
    pub(crate) fn with_registries(mut self, registries: &BTreeMap<String, String>) -> Self {
        for (host, placeholder) in registries {
            let seen = self.hosts.iter().filter(|grant| grant.seen_as.as_ref() == Some(placeholder));
            let real =
                seen.map(|grant| Grant { rule: HostRule::new(host, grant.rule.port), ..grant.clone() });
            self.hosts.extend(Vec::from_iter(real));
        }
        self
    }

    /// Those that let it go there now. One that is open leads to no bare address that is not public.
    pub(crate) fn to<'a>(&'a self, place: &Destination, now: &Moment) -> Vec<&'a Grant> {
        let is_public = place.name.is_some() || is_public(place.address);
        let leads_there = |grant: &&Grant| place.is_under(&grant.rule) && (is_public || !grant.is_open());
        let is_in_force = |grant: &&Grant| grant.phases.iter().any(|phase| now.covers(phase));
        self.hosts.iter().filter(leads_there).filter(is_in_force).collect()
    }
}

pub(crate) fn is_public(address: IpAddr) -> bool {
    mcp_audit_model::reach::Reach::default().permits(None, address, &[])
}
