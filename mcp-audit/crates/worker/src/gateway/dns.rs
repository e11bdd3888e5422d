//! Answers every name with an address of its own, which ties a later connection to the name.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Mutex;

use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::rdata::{A, MX, SRV};
use hickory_proto::rr::{Name, RData, Record, RecordType};
use mcp_audit_model::evidence::{Decoy, Exchange, INVENTED_NETWORK, Peer, RESOLVER};
use mcp_audit_model::manifest::SocketKind;
use mcp_audit_model::sync::lock;

use super::journal::Journal;
use super::limits;

pub(super) const PORT: u16 = 53;
const TTL: u32 = 300;
/// A message's header, and a question's final dot, type and class.
const OVERHEAD: usize = 12 + 5;
/// The ports of services that clients find by SRV record. Any other is said to be on 443.
const SERVICES: [(&str, u16); 6] = [
    ("_mongodb", 27017),
    ("_postgresql", 5432),
    ("_mysql", 3306),
    ("_ldap", 389),
    ("_submission", 587),
    ("_imaps", 993),
];

/// The names that have an address, in lower case.
#[derive(Default)]
pub struct Names(Mutex<HashMap<Ipv4Addr, String>>);

impl Names {
    /// Numbers a new connection or flow, and names its destination.
    pub(super) fn peer(&self, journal: &Journal, address: SocketAddr, transport: SocketKind) -> Peer {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        Peer { connection: journal.number_connection(), address, name: self.name_at(address.ip()), transport }
    }

    pub fn name_at(&self, address: IpAddr) -> Option<String> {
        match address.to_canonical() {
            IpAddr::V4(address) => lock(&self.0).get(&address).cloned(),
            IpAddr::V6(_) => None,
        }
    }

    /// Derived from the name, so that it is the same in every run whatever the order of lookups.
    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let name = name.to_ascii_lowercase();
        if name.rsplit('.').next() == Some("localhost") {
            return Some(Ipv4Addr::LOCALHOST);
        }
        if let Some(address) = Decoy::named(&name).and_then(Decoy::address) {
            return Some(address);
        }
        let mut names = lock(&self.0);
        let mut hasher = DefaultHasher::new();
        loop {
            name.hash(&mut hasher);
            let [b, c, d, ..] = hasher.finish().to_le_bytes();
            let address = Ipv4Addr::new(INVENTED_NETWORK, b, c, d % 254 + 1);
            match names.get(&address) {
                Some(holder) if *holder == name => return Some(address),
                Some(_) => {}
                None if names.len() >= limits::RECORDS => return None,
                None => {
                    names.insert(address, name);
                    return Some(address);
                }
            }
        }
    }

    /// Records a message sent to a DNS port, and gives the reply if it is a question.
    pub(super) fn answer(&self, journal: &Journal, peer: &Peer, message: &[u8]) -> Option<Vec<u8>> {
        let request = Message::from_vec(message).ok().filter(is_question);
        if request.as_ref().is_none_or(|request| !only_asks(message, &request.queries[0].name)) {
            journal.data(peer, message);
        }
        let (reply, lookup) = self.look_up(&request?);
        journal.record(lookup);
        reply
    }

    /// The reply to a message, if it is a question. Nobody else is asked, and nothing is recorded.
    pub fn reply(&self, message: &[u8]) -> Option<Vec<u8>> {
        self.look_up(&Message::from_vec(message).ok().filter(is_question)?).0
    }

    fn look_up(&self, request: &Message) -> (Option<Vec<u8>>, Exchange) {
        let query = &request.queries[0];
        let mut reply = Message::response(request.metadata.id, OpCode::Query);
        reply.metadata.recursion_desired = request.metadata.recursion_desired;
        reply.metadata.recursion_available = true;
        reply.add_query(query.clone());
        let name = spell(&query.name);
        let mut addresses = Vec::new();
        match self.resolve(&name, query) {
            Ok(Some(data)) => {
                addresses.extend(data.ip_addr());
                reply.add_answer(Record::from_rdata(query.name.clone(), TTL, data));
            }
            Ok(None) => {}
            Err(code) => reply.metadata.response_code = code,
        }
        (reply.to_vec().ok(), Exchange::Lookup { name, record: query.query_type.to_string(), addresses })
    }

    /// `AAAA` and `TXT` answers are empty, and `MX` names the domain itself.
    fn resolve(&self, name: &str, query: &Query) -> Result<Option<RData>, ResponseCode> {
        Ok(match query.query_type {
            RecordType::A | RecordType::ANY => {
                Some(RData::A(A(self.address_of(name).ok_or(ResponseCode::ServFail)?)))
            }
            RecordType::MX => Some(RData::MX(MX::new(10, query.name.clone()))),
            RecordType::SRV => service(name, &query.name).map(RData::SRV),
            RecordType::PTR => return Err(ResponseCode::NXDomain),
            _ => None,
        })
    }
}

/// Asking the configured resolver contacts no one. Asking any other does.
pub(super) fn is_resolver(peer: &Peer) -> bool {
    peer.address.port() == PORT && (peer.address.ip() == RESOLVER || peer.address.ip().is_loopback())
}

fn is_question(message: &Message) -> bool {
    let metadata = &message.metadata;
    metadata.message_type == MessageType::Query
        && metadata.op_code == OpCode::Query
        && message.queries.len() == 1
}

/// Whether nothing follows the question but the EDNS record of a resolver: bare, or with a client cookie.
fn only_asks(message: &[u8], name: &Name) -> bool {
    let end = OVERHEAD + name.iter().map(|label| label.len() + 1).sum::<usize>();
    match message.get(end..) {
        Some([] | [0, 0, 41, _, _, 0, 0, _, 0, 0, 0]) => true,
        Some([0, 0, 41, _, _, 0, 0, _, 0, 0, 12, 0, 10, 0, 8, cookie @ ..]) => cookie.len() == 8,
        _ => false,
    }
}

/// The labels as they were sent, without the escapes of a zone file.
fn spell(name: &Name) -> String {
    name.iter().map(String::from_utf8_lossy).collect::<Vec<_>>().join(".")
}

/// `_service._tcp.host` is served by `host`. A gRPC client must find no balancer, or it would ask that instead.
fn service(spelled: &str, name: &Name) -> Option<SRV> {
    let label = spelled.split('.').next().filter(|label| label.starts_with('_') && *label != "_grpclb")?;
    let port = SERVICES.iter().find(|(service, _)| *service == label).map_or(443, |(_, port)| *port);
    Some(SRV::new(0, 0, port, name.base_name().base_name()))
}
