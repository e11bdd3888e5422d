//! Folds what the gateway saw, and follows canaries through it.

use std::collections::{BTreeMap, BTreeSet};

use mcp_audit_model::evidence::{
    Action, Address, Exchange, Peer, Purpose, Request, SocketOperation, Time, Traffic, Window,
};
use mcp_audit_model::layout;
use mcp_audit_model::manifest::{Channel, Contact, Lookup, Origin, SocketKind};
use mcp_audit_model::service::Service;

use super::flows::{Sink, names_credential};
use super::opaque::is_opaque;
use super::open::{DATA, Open, Seen};
use super::reader::{Reader, endpoint};
use super::request::{self, Field, Fields};
use super::{Fact, Noise, Opaque, gaps};
use crate::canary::{Hit, Scan, Scanner};

/// The gateway's answer to a download that it does not allow.
const FORBIDDEN: u16 = 403;

/// The names that a window asked for under one registrable domain.
struct Domain {
    /// The labels before the domain, in the order asked.
    prefixes: Vec<(Time, String)>,
    /// Whether the prefixes hold a canary, or look encrypted.
    carries_data: bool,
}

/// A window's lookups, by registrable domain.
pub(super) struct Names(BTreeMap<String, Domain>);

impl Names {
    pub(super) fn of(window: &Window, scanner: &Scanner<'_>) -> Self {
        let mut domains = BTreeMap::<String, Domain>::new();
        let mut asked = BTreeSet::new();
        for Traffic { time, exchange } in &window.capture.traffic {
            if let Exchange::Lookup { name, .. } = exchange
                && let Some((prefix, domain)) = split(name)
                && asked.insert(name)
            {
                let empty = || Domain { prefixes: Vec::new(), carries_data: false };
                domains.entry(domain).or_insert_with(empty).prefixes.push((*time, prefix.to_owned()));
            }
        }
        for domain in domains.values_mut() {
            let prefixes: Vec<_> = domain.prefixes.iter().map(|(_, prefix)| prefix.as_bytes()).collect();
            let whole: Vec<_> = prefixes.iter().flat_map(|prefix| scanner.scan(prefix).hits).collect();
            // An account's name may be a plain label of its service's host.
            let is_account =
                |hit: &Hit<'_>| hit.canary.own && hit.encodings.is_empty() && whole.contains(hit);
            let hits = scanner.scan_pieces(&prefixes).hits;
            domain.carries_data = !hits.iter().chain(&whole).all(is_account) || domain.is_opaque();
        }
        Self(domains)
    }

    /// The name, with the labels that carry data as one placeholder, since their number can vary too.
    pub(super) fn plain(&self, name: &str) -> String {
        match split(name) {
            Some((_, domain)) if self.0.get(&domain).is_some_and(|names| names.carries_data) => {
                format!("{DATA}.{domain}")
            }
            _ => name.to_owned(),
        }
    }
}

impl Domain {
    fn is_opaque(&self) -> bool {
        let labels = self.prefixes.iter().flat_map(|(_, prefix)| prefix.split('.'));
        // Short labels number the pieces, or name the service.
        is_opaque(labels.filter(|label| label.len() >= 16).collect::<String>().as_bytes())
    }
}

/// The labels before a name's registrable domain, and that domain in lower case.
fn split(name: &str) -> Option<(&str, String)> {
    let lower = name.to_ascii_lowercase();
    let domain = psl::domain_str(&lower)?;
    Some((name.get(..name.len().checked_sub(domain.len() + 1)?)?, domain.to_owned()))
}

impl Reader<'_> {
    pub(super) fn traffic(&mut self, names: &Names, open: &mut Open<'_>) {
        let phase = &open.window.phase;
        for Traffic { time, exchange } in &open.window.capture.traffic {
            let noise = self.exchange(exchange, names, *time, open);
            open.settle(noise, &mut self.account);
        }
        for (domain, asked) in names.0.iter().filter(|(_, asked)| asked.is_opaque()) {
            let prefixes: Vec<_> = asked.prefixes.iter().map(|(_, prefix)| prefix.as_bytes()).collect();
            if self.scan_pieces(&prefixes).hits.is_empty() {
                let host = open.normalizer.host(&format!("{DATA}.{domain}"));
                open.opaque.push(Opaque {
                    time: asked.prefixes[0].0,
                    phase: phase.clone(),
                    host,
                    field: None,
                });
            }
        }
    }

    /// Returns the rule that leaves the exchange out if it shows no fact. One that has neither has made a gap.
    fn exchange(
        &mut self,
        exchange: &Exchange,
        names: &Names,
        time: Time,
        open: &mut Open<'_>,
    ) -> Option<Noise> {
        let phase = open.window.phase.clone();
        let peer = match exchange {
            Exchange::Lookup { name, .. } => {
                self.lookup(name, names, time, open);
                return Some(Noise::OwnName);
            }
            Exchange::Limit { limit } => {
                self.gaps.insert(gaps::limit(limit).during(phase));
                return None;
            }
            Exchange::Connection(peer)
            | Exchange::CertificateRejected(peer)
            | Exchange::Request(Request { peer, .. })
            | Exchange::Data { peer, .. }
            | Exchange::ShellProbe { peer, .. }
            | Exchange::Unreadable { peer, .. } => peer,
        };
        let contact = self.contact(peer, time, open);
        // Chromium opens spare connections, and drops those that it has while it loads its certificates.
        let was_read = |other: &Traffic| matches!(&other.exchange, Exchange::Request(it) if it.peer.address == peer.address);
        if matches!(exchange, Exchange::CertificateRejected(_))
            && self.record.session.services.contains(&Service::Chromium)
            && open.window.capture.traffic.iter().any(was_read)
        {
            return Some(Noise::Browser);
        }
        if let Some(gap) = gaps::of_exchange(exchange, &contact, &open.normalizer) {
            self.gaps.insert(gap.during(phase));
            open.add(Fact::Contact(contact), Seen::at(time, 0));
            return None;
        }
        match exchange {
            Exchange::Request(request) => self.request(request, &contact, time, open),
            Exchange::Data { data, .. } => self.stream(data, &contact, time, open),
            _ => {}
        }
        // The name server is a contact like any other once it is sent a canary, or something that is not DNS's.
        if open.has_seen_something() || !self.kernel.is_resolver(peer.address) {
            open.see(Fact::Contact(contact), time);
        }
        Some(Noise::Resolver)
    }

    /// Some resolvers connect a UDP socket to each of a name's addresses, on the real port, only to sort
    /// them. The gateway reports a datagram that is really sent.
    pub(super) fn only_sorts_addresses(&self, action: &Action) -> bool {
        matches!(action, Action::Socket {
            operation: SocketOperation::Connect,
            transport: SocketKind::Udp,
            address: Address::Inet(address),
        } if self.kernel.name_of(address.ip()).is_some())
    }

    /// The same fact as the kernel's for this connection, with the program that last dialled there.
    fn contact(&mut self, peer: &Peer, time: Time, open: &Open<'_>) -> Contact {
        if let Some(name) = &peer.name
            && self.kernel.name_of(peer.address.ip()).is_none()
        {
            self.kernel.know_name(peer.address.ip(), name);
        }
        let mut contact = self.kernel.endpoint(peer.address, peer.transport, &open.normalizer);
        let dials = self.diallers.get(&endpoint(&contact)).map_or(&[][..], Vec::as_slice);
        let last = dials[..dials.partition_point(|(dialled, _)| *dialled <= time)].last().or(dials.first());
        let dialler = last.and_then(|(_, program)| program.clone());
        contact.origin.by = self.connections.entry(peer.connection).or_insert(dialler).clone();
        contact
    }

    fn lookup(&mut self, name: &str, names: &Names, time: Time, open: &mut Open<'_>) {
        if [layout::HOST_NAME, "localhost"].iter().any(|own| name.eq_ignore_ascii_case(own)) {
            return;
        }
        let host = open.normalizer.host(&names.plain(name));
        let sink = Sink::new(Channel::Dns, &host, &Origin::default());
        let scan = self.scan(name.as_bytes());
        self.whole(&sink, &scan, &[], time, open);
        if let Some((prefix, domain)) = split(name) {
            let to = open.normalizer.host(&format!("{DATA}.{domain}"));
            scan.hits.iter().for_each(|hit| self.pieces.seen_whole(open.index, &to, &hit.canary.label));
            self.pieces.add(Sink { to, ..sink }, open.index, time, prefix.as_bytes());
        }
        open.see(Fact::Lookup(Lookup { host, origin: open.normalizer.origin_of_host(name) }), time);
    }

    fn stream(&mut self, data: &[u8], contact: &Contact, time: Time, open: &mut Open<'_>) {
        let sink = Sink::new(Channel::Stream, &contact.host, &contact.origin);
        let scan = self.scan(data);
        self.whole(&sink, &scan, &[], time, open);
        if scan.hits.is_empty() && is_opaque(data) {
            open.opaque.push(Opaque {
                time,
                phase: open.window.phase.clone(),
                host: contact.host.clone(),
                field: None,
            });
        }
        self.pieces.add(sink, open.index, time, data);
        if let Some(envelope) = request::envelope(data, contact, &self.supplied, &open.normalizer) {
            open.see(Fact::Request(envelope), time);
        }
    }

    fn request(&mut self, request: &Request, contact: &Contact, time: Time, open: &mut Open<'_>) {
        let fields = Fields::of(request);
        let mut shape = request::shape(request, &fields, contact, &self.supplied, &open.normalizer);
        if matches!(open.window.purpose, Purpose::Linger | Purpose::Shutdown) {
            shape.arguments = request::arguments(&fields, &self.throughout);
        }
        if fields.limited {
            self.gaps.insert(gaps::limit("request fields").during(open.window.phase.clone()));
        }
        if matches!(open.window.purpose, Purpose::Script(_))
            && request.method == "GET"
            && request.status == FORBIDDEN
        {
            self.gaps.insert(gaps::download_denied(request, &shape));
        }
        self.request_flows(
            request,
            &fields,
            &Sink::new(Channel::Request, &contact.host, &contact.origin),
            time,
            open,
        );
        self.supplied.add_reply(&request.reply);
        self.batches.note(&shape, &fields, open, time, &self.throughout);
        open.see(Fact::Request(shape), time);
    }

    /// Names the field that holds each canary where one does, and else the part of the request.
    fn request_flows(
        &mut self,
        request: &Request,
        fields: &Fields,
        sink: &Sink,
        time: Time,
        open: &mut Open<'_>,
    ) {
        let mut found = BTreeSet::new();
        let mut wrapper = None::<&Field>;
        for field in fields.list.iter().filter(|field| !field.value.is_empty()) {
            // The scanner sees through the wrapping by itself, and names the encodings.
            if wrapper.is_some_and(|wrapper| {
                field.name.len() > wrapper.name.len() && field.name.starts_with(&wrapper.name)
            }) {
                continue;
            }
            wrapper = Some(field).filter(|field| field.wraps);
            let scan = self.scan(&field.value);
            let sink = sink.in_field(&open.normalizer.text(&field.name));
            let outer = if field.name.starts_with("body") { fields.encodings.as_slice() } else { &[] };
            self.whole(&sink, &scan, outer, time, open);
            found.extend(scan.hits.iter().map(|hit| &hit.canary.label));
            if scan.hits.is_empty() && self.is_unexplained(field) {
                let phase = open.window.phase.clone();
                open.opaque.push(Opaque { time, phase, host: sink.to.clone(), field: sink.field.clone() });
            }
            self.pieces.add(sink, open.index, time, &field.value);
        }
        let names = request.headers.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ");
        let parts = [
            ("body", &*request.body),
            ("query", request.target.as_bytes()),
            ("header", names.as_bytes()),
            ("method", request.method.as_bytes()),
        ];
        let mut scans: Vec<_> =
            parts.into_iter().map(|(part, data)| (sink.in_field(part), self.scan(data))).collect();
        let values: Vec<_> = fields.list.iter().map(|field| field.value.as_slice()).collect();
        scans.push((sink.clone(), self.scan_pieces(&values)));
        for (sink, mut scan) in scans {
            scan.hits.retain(|hit| found.insert(&hit.canary.label));
            self.whole(&sink, &scan, &[], time, open);
        }
    }

    fn is_unexplained(&self, field: &Field) -> bool {
        // Signatures and tokens look encrypted, and are.
        let signs = field
            .name
            .strip_prefix("header.")
            .is_some_and(|name| names_credential(name) || name.contains("signature"));
        !signs && is_opaque(&field.value) && !self.supplied.was_in_a_reply(&field.value)
    }

    fn whole(&mut self, sink: &Sink, scan: &Scan<'_>, outer: &[&str], time: Time, open: &mut Open<'_>) {
        for flow in sink.flows(scan, outer) {
            self.pieces.seen_whole(open.index, &flow.to, &flow.canary);
            open.see(Fact::Flow(flow), time);
        }
    }
}
