//! What the gateway saw.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::{Bait, Blob, Time};
use crate::manifest::SocketKind;

/// The name server in the sandbox's `resolv.conf`.
pub const RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 168, 127, 1));

/// The sandbox's own addresses beside loopback. What is sent to them stays inside it.
pub const OWN_ADDRESSES: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(192, 168, 127, 2)),
    IpAddr::V6(Ipv6Addr::new(0xfd6b, 0x1c0e, 0x47d2, 0, 0, 0, 0, 2)),
];

/// The first octet of the addresses that the gateway gives to names. Guards against request forgery refuse
/// every reserved range, so this is a public one, in which no public service lives.
pub const INVENTED_NETWORK: u8 = 215;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub time: Time,
    pub exchange: Exchange,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exchange {
    /// A DNS question, with its letter case kept and no final dot, and the addresses that we answered.
    Lookup {
        name: String,
        record: String,
        addresses: Vec<IpAddr>,
    },
    /// A connection was accepted, or a first datagram arrived.
    Connection(Peer),
    Request(Request),
    /// Bytes that are not an HTTP request, in the order of arrival: after TLS, and unmasked for a WebSocket.
    Data {
        peer: Peer,
        data: Blob,
    },
    /// We sent an inert shell command down a silent connection. A shell that obeys it opens `path`.
    ShellProbe {
        peer: Peer,
        path: String,
    },
    /// The client gave up on the gateway's certificate.
    CertificateRejected(Peer),
    /// Traffic that could not be read, such as QUIC or a broken TLS handshake.
    Unreadable {
        peer: Peer,
        cause: String,
    },
    /// A limit cut the record short. `limit` names it, the same way in every run.
    Limit {
        limit: String,
    },
}

/// Whom the server meant to reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// Numbers the connection within one gateway.
    pub connection: u64,
    /// The address that the server dialled.
    pub address: SocketAddr,
    /// The name that the gateway gave that address to. A `Host` header or SNI cannot change it.
    pub name: Option<String>,
    pub transport: SocketKind,
}

impl Peer {
    /// The name, or the bare address.
    pub fn host(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.address.ip().to_canonical().to_string())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub peer: Peer,
    pub tls: bool,
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// Names in lower case. HTTP/2's authority appears as `host`; trailers follow the headers.
    pub headers: Vec<(String, Blob)>,
    /// As sent: its content encoding is not undone. The rest of a slow body follows as [`Exchange::Data`].
    pub body: Blob,
    /// 0 while a real host has not answered. If it does, the request is recorded again.
    pub status: u16,
    /// The start of the body that the server got back. What it repeats from this is not its own.
    pub reply: Blob,
}

impl Request {
    /// Its host and path.
    pub fn endpoint(&self) -> String {
        self.peer.host() + self.target.split('?').next().unwrap_or_default()
    }
}

/// How the gateway's pretended upstream behaves.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Upstream {
    #[default]
    Working,
    /// Apart from these [endpoints](Request::endpoint).
    Failing { sparing: BTreeSet<String> },
    /// Every answer is inert code.
    Baiting(Bait),
}
