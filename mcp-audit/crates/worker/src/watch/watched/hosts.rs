//! Gives a container's connections their names, and judges them.

use std::net::{IpAddr, SocketAddr};

use mcp_audit_analysis::observe::Fact;
use mcp_audit_model::evidence::{SocketOperation, Time};
use mcp_audit_model::manifest::spelling::endpoint;
use mcp_audit_model::manifest::{Contact, SocketKind};
use mcp_audit_model::watch::AlertKind;
use mcp_audit_targets::watch::{HostRule, is_local};

use super::{ALERT_LIMIT, Deferred, Watched};
use crate::watch::configuration::Configuration;
use crate::watch::members::ProcessRole;
use crate::watch::names::DNS_PORT;

/// Go connects a UDP socket to one of these, and sends nothing, to sort a name's addresses.
const SORTING_PORTS: [u16; 2] = [9, DNS_PORT];

impl Watched {
    pub(super) fn lookup(&mut self, time: Time, name: String) {
        // Reverse lookups and its own host name lead to no one new.
        let is_noise = name.ends_with(".in-addr.arpa")
            || name.ends_with(".ip6.arpa")
            || name.is_empty()
            || self.container.id.get(..12) == Some(self.names.as_asked(&name));
        if !is_noise
            && !self.waiting.iter().any(|(.., it)| matches!(it, Deferred::Lookup(other) if *other == name))
        {
            self.put_off(time, ProcessRole::Server, Deferred::Lookup(name));
        }
    }

    /// An address can have several names. The latest counts, unless it is approved on other ports only.
    pub(super) fn name_of(&self, to: SocketAddr) -> Option<String> {
        let latest = self.names.of(to.ip()).next().filter(|_| !is_local(to.ip()))?;
        let is_familiar = self.names.approved_ports(latest, &self.approval).next().is_some();
        let fitting = self.names.of(to.ip()).find(|name| is_familiar && self.allows_name(name, to.port()));
        Some(fitting.unwrap_or(latest).into())
    }

    fn allows_name(&self, name: &str, port: u16) -> bool {
        self.names.approved_ports(name, &self.approval).any(|approved| approved == 0 || approved == port)
    }

    pub(super) fn host(&self, name: Option<&str>, address: IpAddr) -> String {
        match name {
            Some(name) => self.normalizer.host(&self.secrets.hide_in_name(name)),
            None if is_local(address) => "localhost".into(),
            None => address.to_string(),
        }
    }

    pub(super) fn contact(
        &mut self,
        time: Time,
        role: ProcessRole,
        operation: SocketOperation,
        to: SocketAddr,
        contact: Contact,
    ) {
        let name = self.name_of(to);
        let sorts = operation == SocketOperation::Connect
            && contact.transport == SocketKind::Udp
            && SORTING_PORTS.contains(&to.port());
        if (sorts && name.is_some())
            || (to.port() == DNS_PORT && self.names.believes(to.ip(), &self.approval))
        {
            return;
        }
        if name.is_none() && self.names.is_inherited(to) {
            return;
        }
        if name.is_none() && self.late && contact.transport == SocketKind::Tcp && !is_local(to.ip()) {
            return self.put_off(time, role, Deferred::Unnamed(to, contact));
        }
        self.reach(time, role, name.as_deref(), to, contact);
    }

    /// A client chooses what it says in its hello. So that can accuse, but excuses only where we came late.
    pub(super) fn hello(&mut self, time: Time, name: &str, to: SocketAddr) {
        if name.is_empty()
            || name.parse::<IpAddr>().is_ok()
            || (is_local(to.ip()) && self.container.has_own_network)
        {
            return;
        }
        let is_it =
            |(.., it): &(_, _, Deferred)| matches!(it, Deferred::Unnamed(address, _) if *address == to);
        let (mut role, mut contact) =
            (ProcessRole::Server, Contact { port: to.port(), ..Contact::default() });
        if let Some((_, its_role, Deferred::Unnamed(_, unnamed))) =
            self.waiting.iter().position(is_it).and_then(|at| self.waiting.remove(at))
        {
            (role, contact) = (its_role, unnamed);
            self.waiting.retain(|entry| !is_it(entry));
            self.names.learn(to.ip(), name);
        } else if self.name_of(to).is_some_and(|known| known == name || self.names.as_asked(&known) == name) {
            return;
        }
        self.reach(time, role, Some(name), to, contact);
    }

    pub(super) fn reach(
        &mut self,
        time: Time,
        role: ProcessRole,
        name: Option<&str>,
        to: SocketAddr,
        mut contact: Contact,
    ) {
        if let Some(asked) = name.map(|name| self.names.as_asked(name)) {
            self.waiting.retain(
                |(.., it)| !matches!(it, Deferred::Lookup(other) if self.names.as_asked(other) == asked),
            );
        }
        let is_allowed = name.is_some_and(|name| self.allows_name(name, to.port()))
            || self.approval.hosts().any(|rule| rule.has_address(to.ip()) && rule.has_port(to.port()));
        let is_the_servers = !matches!(role, ProcessRole::Visitor | ProcessRole::HealthCheck);
        let trespassers = (is_allowed && is_the_servers).then(|| self.trespassers(time, name, to)).flatten();
        if is_allowed && !self.learns && trespassers.is_none() {
            return;
        }
        contact.host = self.host(name, to.ip());
        if let Some(tools) = trespassers {
            let notice = self.finding(time, role, AlertKind::Host, endpoint(&contact), &contact.origin);
            self.alert(notice.detail(format!("approved, but not for {tools}")), &format!(" {tools}"));
        }
        if !is_allowed {
            let notice = self.finding(time, role, AlertKind::Host, endpoint(&contact), &contact.origin);
            self.alert(if name.is_some() { notice.detail(format!("at {}", to.ip())) } else { notice }, "");
            // Its next lookup may find no new connection to explain it, as the kernel drops repeats.
            let lookups = self.alerted.entry((self.verdict(), AlertKind::Lookup)).or_default();
            lookups.extend((lookups.len() < ALERT_LIMIT).then(|| contact.host.clone()));
        }
        let asked = name.map_or(&*contact.host, |name| self.names.as_asked(name));
        let variable =
            [&*contact.host, asked].into_iter().find_map(|host| self.container.variable_naming(host));
        contact.origin.setting = variable.filter(|_| !is_local(to.ip())).map(String::from);
        self.learn(role, Fact::Contact(contact));
    }

    /// The tools under way, if the manifest has an approved host only for others.
    fn trespassers(&self, time: Time, name: Option<&str>, to: SocketAddr) -> Option<String> {
        let calls = self.calls.during(time);
        let tools = calls.iter().map(|call| call.tool.as_deref()).collect::<Option<Vec<_>>>()?;
        let has_name =
            |rule: &HostRule, name| rule.has_name(name) || rule.has_name(self.names.as_asked(name));
        let has_host =
            |rule: &HostRule| rule.has_address(to.ip()) || name.is_some_and(|name| has_name(rule, name));
        let is_its_own =
            |tool: &&str| self.approval.tool_may(tool, |rule| rule.has_port(to.port()) && has_host(rule));
        (!tools.is_empty() && !tools.iter().any(is_its_own)).then(|| tools.join(" or "))
    }
}
